import type { VNode } from "preact";
import type { Bot, BotState, Dimensions } from "../../protocol/index.ts";
import { Search, Tabs } from "../parts/filters.tsx";
import { Ago, Badge, BotLink, Chips, Meter, StateBadge } from "../parts/marks.tsx";
import { Card, Command, Empty, Heading, Loaded } from "../parts/page.tsx";
import { type Column, Pager, Table } from "../parts/table.tsx";
import { useLive } from "../state/live.ts";
import { findRows } from "../state/paging.ts";
import type { Place } from "../state/route.ts";
import { useStats } from "../state/stats.ts";
import { DrainOrResume, isCoolingOff } from "./actions.tsx";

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

const COLUMNS: Column<Bot>[] = [
  {
    title: "Bot",
    kind: "lead",
    cell: (bot) => (
      <>
        <BotLink pool={bot.pool} bot={bot.bot} />
        <div class="muted small">{bot.drain?.reason ?? bot.unhealthy}</div>
      </>
    ),
  },
  { title: "State", cell: (bot) => <BotBadge bot={bot} /> },
  { title: "Capacity", cell: (bot) => <BotLoad {...bot} /> },
  { title: "Has", kind: "wide", cell: (bot) => <Chips pairs={ownDimensions(bot)} most={5} /> },
  { title: "Seen", cell: ({ lastSeenAt }) => <Ago time={lastSeenAt} /> },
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
  const counts = useStats(pool)?.bots;
  const live = useLive(
    (client, options) => {
      const tab = query.state === "cooling" ? { coolingOff: true } : { state: query.state as BotState };
      return findRows((page) => client.listBots({ pool, ...tab, search: query.q, ...page }, options), query);
    },
    [query],
  );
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
      <Heading title="Bots" />
      <div class="toolbar">
        <Tabs name="state" query={query} choices={choices} />
        <Search name="q" query={query} label="Filter by name or dimension" />
      </div>
      <Card>
        <Loaded live={live}>
          {(found) => (
            <>
              <Table
                rows={found.items}
                columns={COLUMNS}
                keyOf={({ bot }) => bot}
                empty={<NoBots pool={pool} query={query} />}
              />
              <Pager found={found} query={query} />
            </>
          )}
        </Loaded>
      </Card>
    </>
  );
}
