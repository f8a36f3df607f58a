import type { VNode } from "preact";
import type { Bot } from "../../protocol/index.ts";
import { plural } from "../format.ts";
import { Action } from "../parts/action.tsx";
import { Affected, Preview } from "../parts/preview.tsx";
import { href } from "../state/route.ts";
import { Dependents } from "./canceling.tsx";

export const isCoolingOff = ({ coolingUntil }: Bot): boolean => coolingUntil !== null;

export function DrainOrResume({ bot: record }: { bot: Bot }): VNode {
  const { bot, pool, drain } = record;
  return (
    <>
      {(drain || isCoolingOff(record)) && (
        <Action
          key="resume"
          label="Resume"
          needs="admin"
          run={(client) => client.resumeBot(bot, { pool }).then(() => `Resumed ${bot}.`)}
        />
      )}
      {!drain && (
        <Action
          key="drain"
          label="Drain"
          needs="admin"
          question={`Drain ${bot}?`}
          run={async (client, fields) => {
            const reason = String(fields.get("reason")).trim() || undefined;
            const { running } = await client.drainBot(bot, { pool, reason });
            return running > 0 ? `Draining ${bot}: ${plural(running, "task")} to go.` : `Drained ${bot}.`;
          }}
        >
          <p>It finishes what it runs, and gets nothing new until you resume it.</p>
          <label>
            Reason (optional)
            <input name="reason" type="text" placeholder="disk swap" autocomplete="off" />
          </label>
        </Action>
      )}
    </>
  );
}

export function RemoveBot({ bot: { bot, pool, drain } }: { bot: Bot }): VNode {
  return (
    <Action
      label="Remove"
      needs="admin"
      isDangerous
      question={`Remove ${bot}?`}
      run={async (client) => {
        await client.removeBot(bot, { pool });
        location.assign(href(pool, "bots"));
        return drain ? `Removed ${bot}. It stays listed as offline, to keep its drain.` : `Removed ${bot}.`;
      }}
    >
      <p>This is for a machine that is gone. If it polls again, it is back.</p>
      <Preview read={(client, options) => client.previewRemoveBot(bot, { pool }, options)}>
        {({ retried, ended, dependents }) => (
          <>
            <Affected pool={pool} tasks={ended}>
              {plural(ended.count, "task")} will fail, with no attempt left
            </Affected>
            <Dependents pool={pool} tasks={dependents} />
            <Affected pool={pool} tasks={retried}>
              {plural(retried.count, "task")} will spend an attempt and run again
            </Affected>
            {retried.count + ended.count === 0 && <p>It runs no task now.</p>}
          </>
        )}
      </Preview>
    </Action>
  );
}
