import type { VNode } from "preact";
import type { Bot, BotState, Dimensions } from "../../protocol/index.ts";
import { testOf } from "../../protocol/match.ts";
import { normalizeName } from "../../protocol/names.ts";
import { joinPair } from "../../protocol/pairs.ts";
import { searchWords } from "../../protocol/search.ts";
import { plural } from "../format.ts";
import { readFilter } from "../pairs.ts";
import { Search, Tabs } from "../parts/filters.tsx";
import { Ago, Badge, BotLink, Chips, Meter, STATE_TONES, StateBadge } from "../parts/marks.tsx";
import { Command, Empty, Heading, ListCard } from "../parts/page.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import { useLive } from "../state/live.ts";
import { pageIn } from "../state/paging.ts";
import type { Place } from "../state/route.ts";
import { useStats } from "../state/stats.ts";
import { DrainOrResume, isCoolingOff } from "./bot-actions.tsx";
import { ResourceUse } from "./resources.tsx";

const MOST_DIMENSIONS = 4;

/** Every bot has `id`, which only repeats its name. */
export const ownDimensions = ({ dimensions }: Bot): Dimensions =>
  Object.fromEntries(Object.entries(dimensions).filter(([key]) => key !== "id"));

export const BotBadge = ({ bot }: { bot: Bot }): VNode =>
  isCoolingOff(bot) && bot.state === "idle" ? (
    <Badge tone="warn">cooling off</Badge>
  ) : (
    <StateBadge state={bot.state} />
  );

export const BotLoad = ({ capacity, used }: Pick<Bot, "capacity" | "used">): VNode =>
  capacity === null ? <Meter used={Math.sign(used)} limit={1} /> : <Meter used={used} limit={capacity} />;

/** Its latest attempts, oldest first. */
export function Outcomes({ bot: { recentOutcomes, recentFailures } }: { bot: Bot }): VNode {
  if (recentOutcomes.length === 0) return <span class="muted">–</span>;
  return (
    <span
      class="meter"
      title={`${recentFailures} of its last ${plural(recentOutcomes.length, "attempt")} failed`}
    >
      <span class="outcomes" aria-hidden="true">
        {recentOutcomes.toReversed().map((outcome, at) => (
          <span key={at} class={STATE_TONES[outcome]} />
        ))}
      </span>
      <span>
        {recentFailures} <span class="muted">of {recentOutcomes.length}</span>
      </span>
    </span>
  );
}

type Filter = ReturnType<typeof readFilter>;

/** What the filter matched comes first, so that it is never cut off. */
function Has({ bot, filter: { pairs, words } }: { bot: Bot; filter: Filter }): VNode {
  const wordTests = searchWords(words.join(" "));
  const needs = Object.entries(pairs).flatMap(([key, values]) =>
    values.map((need) => ({
      key: normalizeName(key),
      meets: testOf(normalizeName(need).replace(/\s*\|\s*/g, "|")),
    })),
  );
  const dimensions = Object.entries(ownDimensions(bot)).map(([key, values]) => {
    const isMatch = (value: string): boolean =>
      needs.some((need) => need.key === key && need.meets([value])) ||
      wordTests.some((isIn) => isIn(`${key}=${value}`));
    return {
      key,
      values: [...new Set([...values.filter(isMatch), ...values])],
      isMarked: values.some(isMatch),
    };
  });
  const marked = dimensions.filter(({ isMarked }) => isMarked);
  return (
    <Chips
      pairs={Object.fromEntries([...marked, ...dimensions].map(({ key, values }) => [key, values]))}
      marked={marked.map(({ key }) => key)}
      most={Math.max(marked.length, MOST_DIMENSIONS)}
    />
  );
}

const columnsFor = (filter: Filter): Column<Bot>[] => [
  {
    title: "Bot",
    kind: "lead",
    cell: (bot) => (
      <>
        <BotLink pool={bot.pool} bot={bot.bot} />
        <div class="muted small clipped">{bot.drain?.reason ?? bot.unhealthy}</div>
      </>
    ),
  },
  {
    title: "State",
    cell: (bot) => (
      <>
        <BotBadge bot={bot} />
        {bot.state === "offline" && (
          <div class="muted small unbroken">
            seen <Ago time={bot.lastSeenAt} />
          </div>
        )}
      </>
    ),
  },
  {
    title: "In use",
    cell: (bot) => (
      <>
        <BotLoad {...bot} />
        <ResourceUse {...bot} />
      </>
    ),
  },
  { title: "Has", kind: "fill", cell: (bot) => <Has bot={bot} filter={filter} /> },
  { title: "Failed lately", cell: (bot) => <Outcomes bot={bot} /> },
  {
    title: "Actions",
    kind: "actions",
    cell: (bot) => (
      <div class="row">
        <DrainOrResume bot={bot} />
      </div>
    ),
  },
];

function NoBots({ pool, query }: Place): VNode {
  if (query.q || query.state) return <Empty icon="search" title="No bot matches these filters" />;
  return (
    <Empty icon="bots" title="No bots yet">
      <p>A bot joins the pool with its first poll:</p>
      <Command pool={pool} verb="bot" />
    </Empty>
  );
}

export function BotsView({ pool, query }: Place): VNode {
  const stats = useStats(pool);
  const live = useLive(
    async (client, options) => {
      const filter = readFilter(query.q ?? "");
      const page = await client.listBots(
        {
          pool,
          ...(query.state === "cooling" ? { coolingOff: true } : { state: query.state as BotState }),
          dimension: Object.entries(filter.pairs).flatMap(([key, needs]) =>
            needs.map((need) => joinPair(key, need)),
          ),
          search: filter.words.join(" "),
          sort: query.sort === "failures" ? "failures" : "name",
          ...pageIn(query),
        },
        options,
      );
      return { page, filter, isFiltered: Boolean(query.q?.trim()) };
    },
    [query],
  );
  const counts = query.q ? undefined : stats?.bots;
  const choices = [
    { label: "All", count: counts && counts.idle + counts.busy + counts.draining + counts.offline },
    { value: "idle", label: "Idle", count: counts?.idle },
    { value: "busy", label: "Busy", count: counts?.busy },
    { value: "draining", label: "Draining", count: counts?.draining },
    { value: "cooling", label: "Cooling off", count: counts?.coolingOff },
    { value: "offline", label: "Offline", count: counts?.offline },
  ];
  return (
    <>
      <Heading title="Bots">
        <Search name="q" query={query} label="Filter by name or dimension" placeholder="name, or cores>=8" />
      </Heading>
      <div class="toolbar">
        <Tabs name="state" query={query} choices={choices} />
        <Tabs
          name="sort"
          query={query}
          choices={[{ label: "By name" }, { value: "failures", label: "By recent failures" }]}
        />
      </div>
      <ListCard live={live}>
        {({ page, filter, isFiltered }) => (
          <>
            {isFiltered && page.total > 0 && (
              <header>
                <h2>{plural(page.total, "matching bot")}</h2>
              </header>
            )}
            <Table
              rows={page.items}
              columns={columnsFor(filter)}
              keyOf={({ bot }) => bot}
              empty={<NoBots pool={pool} query={query} />}
            />
            <Pager page={page} query={query} />
          </>
        )}
      </ListCard>
    </>
  );
}
