import type { VNode } from "preact";
import type { DryRun } from "../../protocol/index.ts";
import { number, plural } from "../format.ts";
import { readPairs } from "../pairs.ts";
import { QueryInput } from "../parts/filters.tsx";
import { Badge, BotLink } from "../parts/marks.tsx";
import { Card, Empty, Heading, Loaded } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { refresh, useLive } from "../state/live.ts";
import type { Place, Query } from "../state/route.ts";
import { useStats } from "../state/stats.ts";
import { BotLoad } from "./bots.tsx";
import { ExplanationCard } from "./explanation.tsx";

const MOST_CANDIDATES = 50;
/** Each dry run is noted in the pool's history, so it is repeated seldom. */
const REPEAT_MS = 15_000;

function readNumber(query: Query, name: string): number | undefined {
  const typed = query[name]?.trim();
  if (typed && !Number.isFinite(Number(typed)))
    throw new Error(`The ${name} must be a number, not "${typed}".`);
  return typed ? Number(typed) : undefined;
}

function Candidates({ pool, run: { candidates, matchingBots } }: { pool: string; run: DryRun }): VNode {
  const columns: Column<DryRun["candidates"][number]>[] = [
    {
      title: "Bot",
      kind: "lead",
      cell: ({ bot }) => (
        <span class="row">
          <BotLink pool={pool} bot={bot} />
          {bot === candidates[0]!.bot && <Badge tone="good">first choice</Badge>}
        </span>
      ),
    },
    { title: "Capacity", cell: (candidate) => <BotLoad {...candidate} /> },
  ];
  const note = `${number(candidates.length)} of ${plural(matchingBots, "matching bot")}, best first`;
  return (
    <Card title="Bots with room for it" aside={<span class="muted small">{note}</span>}>
      <Table
        rows={candidates}
        columns={columns}
        keyOf={({ bot }) => bot}
        empty={<Empty icon="bots" title="No bot could start it now" />}
      />
    </Card>
  );
}

export function DryRunView({ pool, query }: Place): VNode {
  const bots = useStats(pool)?.bots;
  const live = useLive(
    async (client, options) => {
      const dimensions = readPairs(query.needs ?? "");
      const task = {
        pool,
        dimensions,
        cost: readNumber(query, "cost"),
        priority: readNumber(query, "priority"),
      };
      const run = await client.dryRun(task, options);
      return { ...run, candidates: run.candidates.slice(0, MOST_CANDIDATES) };
    },
    [query],
    REPEAT_MS,
  );

  function submit(event: Event): void {
    event.preventDefault();
    refresh();
  }

  return (
    <>
      <Heading title="Dry run" note="See where a task would go. Nothing is queued or reserved." />
      <form class="card form dry-run" onSubmit={submit}>
        <label>
          Needs
          <QueryInput name="needs" query={query} label="Needs" placeholder="os=linux cores>=8" />
        </label>
        <label>
          Cost
          <QueryInput name="cost" query={query} label="Cost" placeholder="1" />
        </label>
        <label>
          Priority
          <QueryInput name="priority" query={query} label="Priority" placeholder="100" />
        </label>
        <button class="button primary">Check</button>
        {live.error ? (
          <p class="problem" role="alert">
            {live.error.message}
          </p>
        ) : (
          <p class="muted small">
            Also <code>os=linux|macos</code> for either, <code>arch!=arm64</code> for not, and{" "}
            <code>gpu=*</code> for any.
          </p>
        )}
      </form>
      {!live.error && (
        <Loaded live={live}>
          {(run) => (
            <>
              <ExplanationCard
                pool={pool}
                explanation={run}
                liveBots={bots && bots.idle + bots.busy + bots.draining}
              />
              {run.matchingBots > 0 && <Candidates pool={pool} run={run} />}
            </>
          )}
        </Loaded>
      )}
    </>
  );
}
