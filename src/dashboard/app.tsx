import type { VNode } from "preact";
import { Empty } from "./parts/page.tsx";
import { mayOpen, ROLE_FOR, Shell } from "./parts/shell.tsx";
import { href, type Route, route } from "./state/route.ts";
import { session } from "./state/session.ts";
import { AuditView } from "./views/audit.tsx";
import { BotView } from "./views/bot.tsx";
import { BotsView } from "./views/bots.tsx";
import { DryRunView } from "./views/dry-run.tsx";
import { GroupsView } from "./views/groups.tsx";
import { Overview } from "./views/overview.tsx";
import { PoolsView } from "./views/pools.tsx";
import { QueueView } from "./views/queue.tsx";
import { QueuesView } from "./views/queues.tsx";
import { SignIn } from "./views/sign-in.tsx";
import { TaskView } from "./views/task.tsx";
import { TasksView } from "./views/tasks.tsx";
import { WhatIfView } from "./views/what-if.tsx";

function viewOf({ pool, section, id, query }: Route): VNode {
  if (!pool) return <PoolsView isLanding={section !== "pools"} />;
  if (!mayOpen(section))
    return (
      <Empty icon="alert" title={`This page needs a token with the role ${ROLE_FOR.get(section)}`}>
        <a href={href(pool)}>Go to the overview</a>
      </Empty>
    );
  const place = { pool, query };
  switch (section) {
    case "":
      return <Overview {...place} />;
    case "queues":
      return id ? <QueueView {...place} id={id} /> : <QueuesView {...place} />;
    case "tasks":
      return id ? <TaskView {...place} id={id} /> : <TasksView {...place} />;
    case "bots":
      return id ? <BotView {...place} id={id} /> : <BotsView {...place} />;
    case "groups":
      return <GroupsView {...place} />;
    case "dry-run":
      return <DryRunView {...place} />;
    case "what-if":
      return <WhatIfView {...place} />;
    case "audit":
      return <AuditView {...place} />;
    default:
      return (
        <Empty icon="search" title="There is no such page">
          <a href={href(pool)}>Go to the overview</a>
        </Empty>
      );
  }
}

export function App(): VNode | null {
  const current = session.use();
  const place = route.use();
  if (current.status === "signed-out") return <SignIn problem={current.problem} />;
  if (current.status === "checking") return null;
  return (
    <Shell key={current.token} route={place} identity={current.identity}>
      {viewOf(place)}
    </Shell>
  );
}
