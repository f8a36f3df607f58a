import type { VNode } from "preact";
import type { DryRun, ExclusionReason } from "../../protocol/index.ts";
import { number, plural } from "../format.ts";
import { readPairs } from "../pairs.ts";
import { QueryInput } from "../parts/filters.tsx";
import { Badge, BotLink, type Tone } from "../parts/marks.tsx";
import { Card, Heading, Loaded } from "../parts/page.tsx";
import { type Column, Table } from "../parts/table.tsx";
import { refresh, useLive } from "../state/live.ts";
import type { Place } from "../state/route.ts";
import { useStats } from "../state/stats.ts";
import { BotLoad } from "./bots.tsx";
import { ExplanationCard } from "./explanation.tsx";
import { ResourceUse } from "./resources.tsx";

const MOST_CANDIDATES = 50;
/** Each dry run is noted in the pool's history, so it is repeated seldom. */
const REPEAT_MS = 15_000;

function readNumber(name: string, text?: string): number | undefined {
  const typed = text?.trim();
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
    {
      title: "In use",
      cell: (candidate) => (
        <>
          <BotLoad {...candidate} />
          <ResourceUse {...candidate} />
        </>
      ),
    },
  ];
  const note = `${number(candidates.length)} of ${plural(matchingBots, "matching bot")}, best first`;
  return (
    <Card title="Bots with room for it" aside={<span class="muted small">{note}</span>}>
      <Table rows={candidates} columns={columns} keyOf={({ bot }) => bot} />
    </Card>
  );
}

const EXCLUSIONS: Record<ExclusionReason, [Tone, string]> = {
  unmet_need: ["plain", "does not match"],
  only_for: ["plain", "kept for other work"],
  offline: ["plain", "offline"],
  wrong_role: ["plain", "has another role"],
  unsuited: ["bad", "unsuited"],
  too_small: ["bad", "too small"],
  draining: ["warn", "draining"],
  cooling_off: ["warn", "cooling off"],
  group_limit: ["warn", "group at its limit"],
  no_controller: ["warn", "no controller"],
  reserved: ["wait", "reserved"],
  busy: ["busy", "busy"],
};

function Excluded({ pool, run: { excluded, excludedBots } }: { pool: string; run: DryRun }): VNode {
  const columns: Column<DryRun["excluded"][number]>[] = [
    { title: "Bot", cell: ({ bot }) => <BotLink pool={pool} bot={bot} /> },
    {
      title: "Why not",
      cell: ({ reason }) => <Badge tone={EXCLUSIONS[reason][0]}>{EXCLUSIONS[reason][1]}</Badge>,
    },
    { title: "Detail", kind: "fill", cell: ({ message }) => <span class="muted small">{message}</span> },
  ];
  const note = `${excluded.length < excludedBots ? `${number(excluded.length)} of ` : ""}${plural(excludedBots, "bot")}`;
  return (
    <Card title="Bots that would not take it now" aside={<span class="muted small">{note}</span>}>
      <Table rows={excluded} columns={columns} keyOf={({ bot }) => bot} />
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
        resources: Object.fromEntries(
          Object.entries(readPairs(query.resources ?? "")).map(([name, amounts]) => [
            name,
            readNumber(name, amounts.at(-1))!,
          ]),
        ),
        cost: readNumber("cost", query.cost),
        priority: readNumber("priority", query.priority),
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
          Resources
          <QueryInput name="resources" query={query} label="Resources" placeholder="gpu=1" />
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
      {(!live.error || live.earlier) && (
        <Loaded live={live.error ? { data: live.earlier } : live}>
          {(run) => (
            <div class={live.error ? "stack stale" : "stack"}>
              <ExplanationCard
                pool={pool}
                explanation={run}
                liveBots={bots && bots.idle + bots.busy + bots.draining}
              />
              {run.candidates.length > 0 && <Candidates pool={pool} run={run} />}
              {run.excludedBots > 0 && <Excluded pool={pool} run={run} />}
            </div>
          )}
        </Loaded>
      )}
    </>
  );
}
