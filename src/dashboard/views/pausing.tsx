import type { VNode } from "preact";
import type { PoolStats } from "../../protocol/index.ts";
import { Action } from "../parts/action.tsx";

export function PauseOrResume({ stats: { pool, paused } }: { stats: PoolStats }): VNode {
  return (
    <Action
      label={paused ? "Resume pool" : "Pause pool"}
      needs="admin"
      question={paused ? undefined : `Pause ${pool}?`}
      run={async (client) => {
        await client.patchPool(pool, { paused: !paused });
        return `${paused ? "Resumed" : "Paused"} ${pool}.`;
      }}
    >
      <p>No task starts until you resume it. Running tasks go on, and new ones are still accepted.</p>
    </Action>
  );
}
