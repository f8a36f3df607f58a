import { readFileSync } from "node:fs";

const blocks = [...readFileSync("docs/pipelines.md", "utf8").matchAll(/```yaml\n(.*?)```/gs)];

/** The files that the manual shows. */
export const DOCUMENTED = blocks.map(([, text]) => text!);
export const documented = (words: string) => DOCUMENTED.find((text) => text.includes(words))!;
