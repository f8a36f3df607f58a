import { readFileSync } from "node:fs";

const page = readFileSync(new URL("../../docs/production.md", import.meta.url), "utf8");

/** The code block of the production page that has these words in it. */
export const documented = (words: string) =>
  [...page.matchAll(/^```\w*\n(.*?)^```/gms)].find(([, code]) => code!.includes(words))![1]!;
