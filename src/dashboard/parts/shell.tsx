import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Identity } from "../../protocol/index.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { clockTime } from "../format.ts";
import logo from "../logo.svg";
import { useLive } from "../state/live.ts";
import { ALL_POOLS, href, type Route } from "../state/route.ts";
import { may, outage, signOut } from "../state/session.ts";
import { theme, toggleTheme } from "../state/theme.ts";
import { ActionFeedback } from "./action.tsx";
import { Icon } from "./icon.tsx";
import { Badge } from "./marks.tsx";
import { Notice } from "./page.tsx";

const POOL_LIST_MS = 10_000;

const SECTIONS = [
  ["", "Overview"],
  ["queues", "Queues"],
  ["tasks", "Tasks"],
  ["bots", "Bots"],
  ["groups", "Groups"],
  ["dry-run", "Dry run"],
  ["what-if", "What if"],
  ["audit", "Audit log"],
] as const;

/** The views that a reader cannot use. */
export const ROLE_FOR = new Map<string, "submit" | "admin">([
  ["dry-run", "submit"],
  ["audit", "admin"],
]);

export const mayOpen = (section: string): boolean => !ROLE_FOR.has(section) || may(ROLE_FOR.get(section)!);

export const Brand = (): VNode => (
  <a class="brand" href="#/">
    <img src={logo} alt="" width="26" height="26" />
    Muster
  </a>
);

function PoolPicker({ route }: { route: Route }): VNode {
  const { data } = useLive((client, o) => client.listPools({ limit: LIMITS.pools }, o), [], POOL_LIST_MS);
  const pools = new Set([...(data?.items.map(({ pool }) => pool) ?? []), route.pool].filter(Boolean));
  const goTo = (pool: string): void =>
    location.assign(pool ? href(pool, route.pool && route.section) : ALL_POOLS);
  return (
    <select aria-label="Pool" value={route.pool} onChange={(event) => goTo(event.currentTarget.value)}>
      <option value="">All pools</option>
      {[...pools].map((pool) => (
        <option key={pool} value={pool}>
          {pool}
        </option>
      ))}
    </select>
  );
}

function Sections({ route }: { route: Route }): VNode {
  const offered = SECTIONS.filter(([section]) => route.pool && mayOpen(section));
  return (
    <nav class="sections" aria-label="Views">
      {offered.map(([section, label]) => (
        <a
          key={label}
          href={href(route.pool, section)}
          aria-current={section === route.section ? "page" : undefined}
        >
          <Icon name={section || "overview"} />
          {label}
        </a>
      ))}
    </nav>
  );
}

function Account({ identity, isLive }: { identity: Identity; isLive: boolean }): VNode {
  const other = theme.use() === "dark" ? "light" : "dark";
  return (
    <div class="account">
      <div class="who">
        <Badge tone={isLive ? "good" : "bad"}>{isLive ? "Live" : "Offline"}</Badge>
        <span class="muted small" title={`The token "${identity.name}" has the role ${identity.role}.`}>
          {[...new Set([identity.name, identity.role])].join(" · ")}
        </span>
      </div>
      <button class="button bare" title={`Use the ${other} theme`} onClick={toggleTheme}>
        <Icon name={other} />
      </button>
      <button class="button bare" title="Sign out" onClick={signOut}>
        <Icon name="leave" />
      </button>
    </div>
  );
}

export function Shell(props: { route: Route; identity: Identity; children: ComponentChildren }): VNode {
  const { route, identity, children } = props;
  const lost = outage.use();
  const main = useRef<HTMLElement>(null);
  const view = href(route.pool, route.section, route.id);

  // As after loading a page: the keyboard and a screen reader go on from the new view's start.
  useLayoutEffect(() => {
    scrollTo(0, 0);
    if (!document.activeElement?.matches("select")) main.current!.focus({ preventScroll: true });
  }, [view]);

  return (
    <div class="shell">
      <header class="sidebar">
        <Brand />
        <PoolPicker route={route} />
        <Sections route={route} />
        <Account identity={identity} isLive={!lost} />
      </header>
      <main ref={main} tabIndex={-1}>
        {lost && (
          <div class="outage" role="alert">
            <Notice tone="bad" title={`No answer since ${clockTime(lost.since)}: this page is out of date`}>
              {lost.message} Trying again…
            </Notice>
          </div>
        )}
        <div key={view} class={lost ? "stack stale" : "stack"}>
          {children}
        </div>
      </main>
      <ActionFeedback />
    </div>
  );
}
