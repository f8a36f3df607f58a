import type { VNode } from "preact";
import type { Explanation, NeedReport } from "../../protocol/index.ts";
import { duration, plural, WAIT_REASONS } from "../format.ts";
import { Badge, Chips, TaskLink, toneOfReason } from "../parts/marks.tsx";
import { Notice } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";

const MOST_BLOCKERS = 5;

interface Props {
  pool: string;
  explanation: Explanation;
  /** With it, each need also says how many bots it rules out. */
  liveBots?: number;
}

function needColumns({ explanation, liveBots }: Props): Column<NeedReport>[] {
  const columns: Column<NeedReport>[] = [
    { title: "Need", cell: ({ key, value }) => <Chips pairs={{ [key]: value }} /> },
    {
      title: "Met by",
      cell: ({ bots }) => <Badge tone={bots > 0 ? "good" : "bad"}>{plural(bots, "live bot")}</Badge>,
    },
  ];
  if (liveBots)
    columns.push({ title: "Rules out", cell: ({ bots }) => plural(Math.max(liveBots - bots, 0), "bot") });
  if (explanation.dimensions.some(({ nearest }) => nearest.length > 0))
    columns.push({
      title: "Close spellings that bots have",
      cell: ({ nearest }) => nearest.join(", ") || "–",
    });
  return columns;
}

export function ExplanationCard(props: Props): VNode {
  const { pool, explanation } = props;
  const { reason, message, matchingBots, ahead, blockedBy, estimatedWaitSecs, dimensions } = explanation;
  const figures = [
    matchingBots > 0 && plural(matchingBots, "matching bot"),
    ahead > 0 && `${plural(ahead, "task")} ahead`,
    Boolean(estimatedWaitSecs) && `about ${duration(estimatedWaitSecs)} to wait`,
  ];
  const title = (
    <>
      {WAIT_REASONS[reason]}
      <span class="muted small">{figures.filter(Boolean).join(" · ")}</span>
    </>
  );
  return (
    <section class="card notices" aria-label="Explanation">
      <Notice tone={toneOfReason(reason)} title={title}>
        {message}
        {reason === "concurrency" && (
          <span class="row">
            {blockedBy.slice(0, MOST_BLOCKERS).map((id) => (
              <TaskLink key={id} pool={pool} id={id} />
            ))}
          </span>
        )}
      </Notice>
      <Table
        rows={dimensions}
        columns={needColumns(props)}
        keyOf={({ key, value }) => JSON.stringify([key, value])}
      />
    </section>
  );
}
