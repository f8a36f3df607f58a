// What the bot and the command line cost.
import { measureCommands } from "../commands.ts";
import { atMost, millis, printTable, TARGET_COLUMNS, times, whole } from "../support/figures.ts";

export async function commands(): Promise<void> {
  const { run, cancel, flood } = await measureCommands();
  const memoryRow = (who: "bot" | "server"): string[] => [
    `The ${who}'s memory while a command prints 1 GB in ${flood.secs.toFixed(1)} s`,
    `${whole(flood[who].beforeMiB)} MiB, ${whole(flood[who].peakMiB)} at the peak`,
    "flat",
    "",
  ];
  printTable("Commands", [
    ["Measure", ...TARGET_COLUMNS],
    [
      `\`muster run -- true\`: ${millis(run.runMs)}, against ${millis(run.nodeMs)} for \`node -e 0\``,
      ...atMost(run.ratio, 3, times),
    ],
    [
      `From a cancel to the process's signal (at worst ${millis(cancel.worstMs)})`,
      ...atMost(cancel.medianMs, 100, millis),
    ],
    memoryRow("bot"),
    memoryRow("server"),
  ]);
}
