import { InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../protocol/duration.ts";

/** `2h` means that long ago. A date or a time goes on to the server, which checks it. */
function moment(text: string): string {
  if (/^\s*\d{4}-\d\d-\d\d/.test(text)) return text;
  const secs = parseDuration(text.replace(/ ago\s*$/i, ""));
  if (secs !== undefined) return new Date(Math.max(Date.now() - secs * 1000, 0)).toISOString();
  throw new InvalidArgumentError("Give how long ago, such as 2h, or a time such as 2027-01-02T08:00:00Z.");
}

export const sinceOption = (): Option =>
  new Option("--since <time>", "from this date or time, or this long ago").argParser(moment);

export const untilOption = (): Option =>
  new Option("--until <time>", "before this date or time, or this long ago").argParser(moment);
