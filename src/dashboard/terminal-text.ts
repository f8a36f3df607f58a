// eslint-disable-next-line no-control-regex -- colours, cursor moves, titles and links
const ESCAPES = /\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])/g;

/** What a terminal would leave of a line that is written over, as a progress bar is. */
const lastWritten = (line: string): string => line.split("\r").findLast(Boolean) ?? "";

/** A program's output without the codes that it meant for a terminal. */
export const plainText = (output: string): string =>
  output.replace(ESCAPES, "").split("\n").map(lastWritten).join("\n");
