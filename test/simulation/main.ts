// Plays fresh seeds for as long as asked, or replays one with its trace.
import { randomInt } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { Command, Option } from "commander";
import { PLAYS } from "./plays.ts";
import { Failure } from "./world/world.ts";

type Play = keyof typeof PLAYS;

function wholeNumber(text: string) {
  if (!/^\d{1,9}$/.test(text.trim())) program.error(`"${text}" is not a whole number below a billion.`);
  return Number(text);
}

const program = new Command("npm run simulate --")
  .option("--secs <number>", "how long to play fresh seeds", wholeNumber, 60)
  .option("--seed <number>", "replay this seed, and print all that happened", wholeNumber)
  .addOption(new Option("--only <sort>", "one sort of scenario").choices(Object.keys(PLAYS)));
const { secs, seed, only } = program.parse().opts<{ secs: number; seed?: number; only?: Play }>();
const plays = only ? [only] : (Object.keys(PLAYS) as Play[]);

/** Returns the trace. */
async function play(name: Play, seed: number) {
  const outcome = await PLAYS[name]({ seed }).catch((error) =>
    error instanceof Failure ? error : Promise.reject(error),
  );
  // Node reports a rejection that nobody handled only between turns of the real event loop.
  const onUnhandled = (error: unknown) => report(name, seed, error);
  process.on("unhandledRejection", onUnhandled);
  await setImmediate();
  process.off("unhandledRejection", onUnhandled);
  if (outcome instanceof Failure) report(name, seed, outcome.cause);
  return outcome.trace;
}

function report(name: Play, seed: number, error: unknown) {
  console.error(`Failed: npm run simulate -- --only ${name} --seed ${seed}\n${(error as Error).stack}\n`);
  process.exitCode = 1;
}

if (seed !== undefined) for (const name of plays) console.log((await play(name, seed)).join("\n"));
else {
  for (const name of plays) {
    let count = 0;
    for (const until = Date.now() + (secs * 1000) / plays.length; Date.now() < until; count++)
      await play(name, randomInt(1e9));
    console.log(`${name}: ${count} scenarios`);
  }
}
