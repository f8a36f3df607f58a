import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { MusterClient } from "../../client/client.ts";
import type { Group } from "../../protocol/index.ts";
import { number } from "../format.ts";
import { Action } from "../parts/action.tsx";
import { Preview } from "../parts/preview.tsx";

const LIMIT_FIELDS = [
  { limit: "maxRunning", label: "Most tasks running", step: "1" },
  { limit: "budget", label: "Most cost running", step: "0.001" },
] as const;

type Named = { pool: string; name: string };

/** What was typed, over which value. */
interface Edit {
  text: string;
  from: number | null;
}

const limitOf = (text: FormDataEntryValue | null): number | null => (text ? Number(text) : null);

/** It follows the server until it is edited. From then on, a change by somebody else is a conflict. */
function LimitField(props: (typeof LIMIT_FIELDS)[number] & { current: number | null }): VNode {
  const { limit, label, step, current } = props;
  const [edit, setEdit] = useState<Edit>();
  return (
    <>
      <label>
        {label}
        <input
          name={limit}
          type="number"
          min="0"
          step={step}
          placeholder="no limit"
          value={edit?.text ?? current ?? ""}
          onInput={({ currentTarget }) =>
            setEdit({ text: currentTarget.value, from: edit ? edit.from : current })
          }
        />
      </label>
      {edit && <input type="hidden" name={`${limit} from`} value={edit.from ?? ""} />}
      {edit && edit.from !== current && (
        <p class="problem row">
          Somebody has just changed this to {current === null ? "no limit" : number(current)}.
          <button type="button" class="button" onClick={() => setEdit({ ...edit, from: current })}>
            Overwrite it
          </button>
        </p>
      )}
    </>
  );
}

async function sendEdits(client: MusterClient, { pool, name }: Named, fields: FormData): Promise<string> {
  const edited = LIMIT_FIELDS.map(({ limit }) => limit).filter((limit) => fields.has(`${limit} from`));
  if (edited.length === 0) return "Nothing was edited.";
  const groupsWith = (suffix: string): Record<string, Partial<Group>> => ({
    [name]: Object.fromEntries(edited.map((limit) => [limit, limitOf(fields.get(limit + suffix))])),
  });
  await client.patchPool(pool, { groups: groupsWith(""), ifCurrent: { groups: groupsWith(" from") } });
  return `Changed the limits of ${name}.`;
}

export const ChangeLimits = ({ pool, name }: Named): VNode => (
  <Action
    label="Change limits"
    needs="admin"
    question={`Change the limits of ${name}`}
    run={(client, fields) => sendEdits(client, { pool, name }, fields)}
  >
    <Preview
      read={async (client, options) => {
        const { groups } = await client.getPool(pool, options);
        return Object.hasOwn(groups, name) ? groups[name]! : null;
      }}
      isPossible={(group) => group !== null}
    >
      {(group) =>
        group ? (
          LIMIT_FIELDS.map((field) => (
            <LimitField key={field.limit} {...field} current={group[field.limit]} />
          ))
        ) : (
          <p class="problem">Somebody has deleted this group.</p>
        )
      }
    </Preview>
  </Action>
);
