import { readFileSync } from "node:fs";
import { execa } from "execa";
import { expect } from "vitest";
import { it } from "./pool.ts";

const page = readFileSync(new URL("../../docs/scheduling.md", import.meta.url), "utf8");
const blocksOf = (language: string) =>
  [...page.matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)\n\`\`\``, "gm"))].map((match) => match[1]!);
const examples = blocksOf("console").map((block) => [block.split("\n")[0], block] as const);

it.for(examples)("the scheduling page's example prints what it shows: %s", async ([, block], { muster }) => {
  const lines = block.split("\n");
  const commands = lines.filter((line) => line.startsWith("$ ")).map((line) => line.slice(2));
  const printed = lines.filter((line) => !line.startsWith("$ "));
  // The server's clock stands still, so each sleep moves it.
  const script = [...blocksOf("sh"), 'sleep() { echo "sleep $1"; read -r; }', ...commands].join("\n");
  const shell = execa("bash", ["-c", script], {
    env: { MUSTER_URL: muster.url, MUSTER_TOKEN: muster.token },
  });
  const seen = [];
  for await (const line of shell) {
    if (line.startsWith("sleep "))
      await muster.advance(Number(line.slice(6))).then(() => shell.stdin.write("\n"));
    else seen.push(line);
  }
  expect(seen).toEqual(printed);
});
