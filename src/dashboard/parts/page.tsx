import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import { hasCode, MusterError } from "../../client/error.ts";
import type { Live } from "../state/live.ts";
import { Icon, type IconName } from "./icon.tsx";
import type { Tone } from "./marks.tsx";

type Children = { children?: ComponentChildren };

interface HeadingProps extends Children {
  title: string;
  badge?: ComponentChildren;
  note?: ComponentChildren;
}

/** A view's title, with its actions as children. */
export function Heading({ title, badge, note, children }: HeadingProps): VNode {
  useEffect(() => void (document.title = `${title} · Muster`), [title]);
  return (
    <header class="heading">
      <div>
        <div class="row">
          <h1 title={title}>{title}</h1>
          {badge}
        </div>
        {note && <p class="muted">{note}</p>}
      </div>
      <div class="row">{children}</div>
    </header>
  );
}

export function Card({
  title,
  aside,
  children,
}: Children & { title?: string; aside?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      {title && (
        <header>
          <h2>{title}</h2>
          {aside}
        </header>
      )}
      {children}
    </section>
  );
}

export function Empty({ icon, title, children }: Children & { icon: IconName; title: string }): VNode {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h3>{title}</h3>
      {children}
    </div>
  );
}

interface NoticeProps extends Children {
  tone: Tone;
  title: ComponentChildren;
  actions?: ComponentChildren;
}

export function Notice({ tone, title, actions, children }: NoticeProps): VNode {
  const icon = tone === "good" ? "check" : tone === "bad" || tone === "warn" ? "alert" : "clock";
  return (
    <div class={`notice ${tone}`}>
      <Icon name={icon} />
      <div>
        <div class="row notice-title">{title}</div>
        {children && <p>{children}</p>}
      </div>
      {actions && <div class="row">{actions}</div>}
    </div>
  );
}

/** Shows the data once it has come, or why it has not. */
export function Loaded<T>({
  live,
  children,
}: {
  live: Live<T>;
  children(data: T): ComponentChildren;
}): VNode {
  if (live.data !== undefined)
    return (
      <>
        {children(live.data)}
        {live.isBehind && <div class="progress" role="status" aria-label="Loading" />}
      </>
    );
  if (!live.error) return <div class="loading" role="status" aria-label="Loading" />;
  const isMissing = hasCode(live.error, "not_found");
  return (
    <div role="alert">
      <Empty icon={isMissing ? "search" : "alert"} title={isMissing ? "Not found" : "This cannot be shown"}>
        <p>{live.error.message}</p>
      </Empty>
    </div>
  );
}

/** A list that has filters. While one is half typed, the list stays as it was, under a hint. */
export function ListCard<T>({
  live,
  children,
}: {
  live: Live<T>;
  children(data: T): ComponentChildren;
}): VNode {
  const { error, earlier } = live;
  if (!error || (error instanceof MusterError && error.code !== "invalid_request"))
    return (
      <Card>
        <Loaded live={live}>{children}</Loaded>
      </Card>
    );
  return (
    <Card>
      <p class="hint small" role="status">
        <strong>The filter is not applied yet.</strong> {error.message}
      </p>
      {earlier !== undefined && <div class="stale">{children(earlier)}</div>}
    </Card>
  );
}

export const Go = ({ to, label }: { to: string; label: string }): VNode => (
  <a class="button" href={to}>
    {label}
  </a>
);

/** Labelled values. One that is null, false or empty is left out. */
export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  const given = Object.entries(facts).filter(([, value]) => value || value === 0);
  return (
    <dl class="facts">
      {given.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Tile({
  label,
  value,
  to,
  children,
}: Children & { label: string; value: string; to?: string }): VNode {
  const Box = to ? "a" : "div";
  return (
    <Box class="card tile" href={to}>
      <span class="muted">{label}</span>
      <strong>{value}</strong>
      <span class="muted small">{children}</span>
    </Box>
  );
}

/** A command to paste, aimed at the pool in view. */
export function Command({ pool, verb, rest = "" }: { pool: string; verb: string; rest?: string }): VNode {
  const words = ["muster", verb, pool === "default" ? "" : `--pool ${pool}`, rest];
  return <code class="command">{words.filter(Boolean).join(" ")}</code>;
}
