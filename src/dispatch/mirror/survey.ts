// How the live bots that match a queue stand towards one of its tasks.
import { type Obstacle, obstacleTo, rulesOut } from "../../rules/obstacle.ts";
import type { Ask, Reservation } from "../../rules/policy.ts";
import { serves } from "../../rules/profile.ts";
import type { Mirror } from "./mirror.ts";
import type { Bot, Queue } from "./types.ts";

export type Verdict = Obstacle | "ready";

type Cohort = Iterable<Bot> & { size: number };

/** Bots with the same verdict. */
export interface Finding {
  verdict: Verdict;
  count: number;
  sample: Bot;
  cohorts: Cohort[];
}

const firstOf = (cohort: Cohort): Bot => cohort[Symbol.iterator]().next().value as Bot;

/** A cohort but for some of its bots. It may be large, so it is not copied. */
const without = (cohort: Cohort, some: Bot[]): Cohort => ({
  size: cohort.size - some.length,
  *[Symbol.iterator]() {
    for (const bot of cohort) if (!some.includes(bot)) yield bot;
  },
});

function botsNamedBy({ bots }: Mirror, { avoid }: Ask, outranking: Reservation[]): Bot[] {
  if (avoid === undefined && outranking.length === 0) return [];
  const names = new Set([avoid ?? "", ...outranking.map(({ bot }) => bot)]);
  return [...names].flatMap((name) => bots.get(name) ?? []);
}

/**
 * Visits the live bots that match a queue, until `visit` returns true. Bots that look alike come together,
 * with what they look like, so the cost follows the fleet's variety. One whose name matters comes alone.
 */
function someCohort(
  { bots, matching }: Mirror,
  queue: Queue,
  named: Bot[],
  visit: (cohort: Cohort, look?: string) => boolean,
): boolean {
  const visitAlone = (bot: Bot | undefined): boolean =>
    bot?.live === true && serves(queue.needs, bot.kind.profile, bot.name) && visit(new Set([bot]));
  if (queue.pinnedTo) return queue.pinnedTo.some((name) => visitAlone(bots.get(name)));
  for (const family of matching.familiesOf(queue)) {
    for (const [look, cohort] of family.cohorts) {
      if (queue.personal) {
        for (const bot of cohort) if (visitAlone(bot)) return true;
        continue;
      }
      const apart = named.length === 0 ? named : named.filter((bot) => cohort.has(bot));
      const rest = apart.length === 0 ? cohort : without(cohort, apart);
      if (apart.some(visitAlone) || (rest.size > 0 && visit(rest, look))) return true;
    }
  }
  return false;
}

/** Cohorts that look alike are judged once, whatever their families. */
export function survey(mirror: Mirror, queue: Queue, ask: Ask, outranking: Reservation[] = []): Finding[] {
  const findings = new Map<string | Cohort, Finding>();
  someCohort(mirror, queue, botsNamedBy(mirror, ask, outranking), (cohort, look) => {
    let finding = findings.get(look ?? cohort);
    if (!finding) {
      const sample = firstOf(cohort);
      const verdict = obstacleTo(mirror, sample, ask, outranking) ?? "ready";
      findings.set(look ?? cohort, (finding = { verdict, count: 0, sample, cohorts: [] }));
    }
    finding.count += cohort.size;
    finding.cohorts.push(cohort);
    return false;
  });
  return [...findings.values()];
}

function someBot(mirror: Mirror, queue: Queue, ask: Ask, test: (obstacle?: Obstacle) => boolean): boolean {
  return someCohort(mirror, queue, botsNamedBy(mirror, ask, []), (cohort) =>
    test(obstacleTo(mirror, firstOf(cohort), ask, [])),
  );
}

/** Whether any live bot could ever run such a task. */
export function hasMatchingBot(mirror: Mirror, queue: Queue, ask: Ask): boolean {
  return someBot(mirror, queue, ask, (obstacle) => !rulesOut(obstacle));
}

/** Whether a bot other than the one that the task avoids will be able to take it. */
export function hasAlternative(mirror: Mirror, queue: Queue, ask: Ask): boolean {
  const passing: Verdict[] = ["ready", "busy", "reserved", "group_limit", "no_controller"];
  return someBot(mirror, queue, ask, (obstacle) => passing.includes(obstacle ?? "ready"));
}
