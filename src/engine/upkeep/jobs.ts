// Runs the work of a timer: when it is due, or at once when an operation asks for it.
import { jobs, setTimer, type TimerKind } from "../records/timers.ts";
import { mayBegin, mayContinue, spend } from "../storage/budget.ts";
import { now } from "../storage/call.ts";
import { handlers } from "./timer-handlers.ts";

export function runJob(name: string): void {
  spend(0.5);
  handlers[string.sub(name, 1, 1) as TimerKind](string.sub(name, 2));
}

function takeJob(): string | undefined {
  const name = jobs.names[jobs.next];
  if (name !== undefined) {
    jobs.next++;
    jobs.waiting.delete(name);
  }
  return name;
}

/** The first job is always given a chance, so that even a large request sees its direct effects. */
export function runJobs(): void {
  if (jobs.names[jobs.next] === undefined || !mayContinue()) return;
  do {
    const name = takeJob();
    if (name === undefined) return;
    runJob(name);
  } while (mayBegin());
}

export function postponeJobs(): void {
  for (let name = takeJob(); name !== undefined; name = takeJob()) {
    setTimer(string.sub(name, 1, 1) as TimerKind, string.sub(name, 2), now);
  }
}
