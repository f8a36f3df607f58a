import type { VNode } from "preact";
import type { Bot } from "../../protocol/index.ts";
import { ago, duration, plural, secsBetween } from "../format.ts";
import { Ago, Chips } from "../parts/marks.tsx";
import { Card, Facts, Heading, Loaded, Notice } from "../parts/page.tsx";
import { useLive } from "../state/live.ts";
import { href, type Place } from "../state/route.ts";
import { DrainOrResume, RemoveBot } from "./bot-actions.tsx";
import { BotBadge, BotLoad, Outcomes, ownDimensions } from "./bots.tsx";
import { BotResourcesCard } from "./resources.tsx";
import { LatestTasks } from "./tasks.tsx";

/** Why it takes no tasks, or not all. */
function Holds({
  bot: { pool, drain, unhealthy, coolingUntil, coolingReason, reservedFor },
}: {
  bot: Bot;
}): VNode | null {
  if (!drain && !unhealthy && !coolingUntil && !reservedFor) return null;
  return (
    <div class="card notices">
      {drain && (
        <Notice tone="warn" title={`Drained by ${drain.by} ${ago(drain.at)}`}>
          {drain.reason}
        </Notice>
      )}
      {unhealthy && (
        <Notice tone="warn" title="It reports itself unhealthy">
          {unhealthy}
        </Notice>
      )}
      {coolingUntil && (
        <Notice tone="warn" title={`Cooling off for ${duration(Math.ceil(-secsBetween(coolingUntil)))} more`}>
          {coolingReason} The output of its latest tasks may say why.
        </Notice>
      )}
      {reservedFor && (
        <Notice tone="wait" title="Reserved">
          It is making room for a large task from <a href={href(pool, "queues", reservedFor)}>this queue</a>.
        </Notice>
      )}
    </div>
  );
}

export function BotView({ pool, id }: Place & { id: string }): VNode {
  const live = useLive((client, options) => client.getBot(id, { pool }, options), [id]);
  return (
    <Loaded live={live}>
      {(bot) => (
        <>
          <Heading title={bot.bot} badge={<BotBadge bot={bot} />}>
            <DrainOrResume bot={bot} />
            <RemoveBot bot={bot} />
          </Heading>
          <Holds bot={bot} />
          <Card title="Details">
            <Facts
              facts={{
                Has: <Chips pairs={ownDimensions(bot)} />,
                Capacity: <BotLoad {...bot} />,
                Running: (
                  <a href={href(pool, "tasks", "", { bot: bot.bot, state: "running" })}>
                    {plural(bot.running, "task")}
                  </a>
                ),
                Controlling: bot.controlling.length > 0 && plural(bot.controlling.length, "task"),
                "Only for": bot.onlyFor.join(", "),
                "Failed lately": bot.recentOutcomes.length > 0 && <Outcomes bot={bot} />,
                Role: bot.role,
                Takes: bot.adminOnly && "only the admin's own tasks",
                Version: bot.version,
                "Last seen": <Ago time={bot.lastSeenAt} />,
              }}
            />
          </Card>
          <BotResourcesCard {...bot} />
          <LatestTasks pool={pool} filter={{ bot: bot.bot }} />
        </>
      )}
    </Loaded>
  );
}
