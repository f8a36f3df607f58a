// How the live bots that match a queue stand towards one of its tasks.
import { type Obstacle, obstacleTo, rulesOut } from "../../rules/obstacle.ts";
import type { Ask, Reservation } from "../../rules/policy.ts";
import { serves } from "../../rules/profile.ts";
import type { Mirror } from "./mirror.ts";
import type { Bot, Queue } from "./types.ts";

export type Verdict = Obstacle | "ready";

type Cohort = ReadonlySet<Bot>;

/** Bots with the same verdict. */
export interface Finding {
  verdict: Verdict;
  count: number;
  sample: Bot;
  cohorts: Cohort[];
}

const firstOf = (cohort: Cohort): Bot => cohort.values().next().value!;

/**
 * Visits the live bots that match a queue, until `visit` returns true. Bots that look alike come together,
 * with what they look like, so the cost follows the fleet's variety. One whose name matters comes alone.
 */
function someCohort(
  { bots }: Mirror,
  queue: Queue,
  names: (string | undefined)[],
  visit: (cohort: Cohort, look?: string) => boolean,
): boolean {
  const visitAlone = (bot: Bot | undefined): boolean =>
    bot?.live === true && serves(queue.needs, bot.kind.profile, bot.name) && visit(new Set([bot]));
  if (queue.pinnedTo) return queue.pinnedTo.some((name) => visitAlone(bots.get(name)));
  const named = names.map((name) => bots.get(name ?? "")!).filter(Boolean);
  for (const kind of queue.kinds) {
    for (const [look, cohort] of kind.cohorts) {
      const namesMatter = queue.personal || named.some((bot) => cohort.has(bot));
      if (namesMatter ? [...cohort].some(visitAlone) : visit(cohort, look)) return true;
    }
  }
  return false;
}

/** Cohorts that look alike are judged once, whatever their kinds. */
export function survey(mirror: Mirror, queue: Queue, ask: Ask, outranking: Reservation[] = []): Finding[] {
  const findings = new Map<string | Cohort, Finding>();
  someCohort(mirror, queue, [ask.avoid, ...outranking.map(({ bot }) => bot)], (cohort, look) => {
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
  return someCohort(mirror, queue, [ask.avoid], (cohort) =>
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
