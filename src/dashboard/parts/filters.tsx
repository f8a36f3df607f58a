import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { compact } from "../format.ts";
import { hrefWith, type Query, replaceRoute } from "../state/route.ts";
import { Icon } from "./icon.tsx";

const TYPING_MS = 300;

export interface Choice {
  /** Left out for the choice that applies by default. */
  value?: string;
  label: string;
  count?: number;
}

/** A parameter of the URL with a few values. */
export function Tabs({ name, query, choices }: { name: string; query: Query; choices: Choice[] }): VNode {
  return (
    <nav class="tabs" aria-label={name}>
      {choices.map(({ value, label, count }) => (
        <a
          key={label}
          href={hrefWith({ [name]: value })}
          aria-current={query[name] === value ? "true" : undefined}
        >
          {label}
          {count !== undefined && <span class="muted"> {compact(count)}</span>}
        </a>
      ))}
    </nav>
  );
}

interface FieldProps {
  name: string;
  query: Query;
  label: string;
  placeholder?: string;
}

/** A parameter of the URL that is typed. The URL follows once the typing pauses. */
export function QueryInput({ name, query, label, placeholder }: FieldProps): VNode {
  const [draft, setDraft] = useState<string>();
  useEffect(() => {
    if (draft === undefined) return;
    const timer = setTimeout(() => {
      replaceRoute(hrefWith({ [name]: draft }));
      setDraft(undefined);
    }, TYPING_MS);
    return () => clearTimeout(timer);
  }, [draft]);
  return (
    <input
      type="text"
      aria-label={label}
      placeholder={placeholder ?? label}
      value={draft ?? query[name] ?? ""}
      onInput={(event) => setDraft(event.currentTarget.value)}
      autocomplete="off"
      autocapitalize="off"
      spellcheck={false}
    />
  );
}

export const Search = (props: FieldProps): VNode => (
  <span class="search">
    <Icon name="search" />
    <QueryInput {...props} />
  </span>
);
