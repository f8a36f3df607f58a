import { appendFileSync } from "node:fs";
import { split } from "shlex";

type Env = NodeJS.ProcessEnv;

/** Long enough for a runner's network to come back. */
const ABANDON_AFTER = "5m";
const SHELL_OPERATORS = ["&&", "||", "|", ";", ">", ">>"];
const USE_A_SHELL = "No shell reads it: to use one on the bot, write sh -ec 'YOUR SCRIPT'.";

/** For each CI system, a variable that marks it, and the one that gives each tag. */
const TAG_VARIABLES: Record<string, Record<string, string>> = {
  GITHUB_ACTIONS: {
    repository: "GITHUB_REPOSITORY",
    commit: "GITHUB_SHA",
    job: "GITHUB_JOB",
    run: "GITHUB_RUN_ID",
  },
  CI_PROJECT_PATH: {
    repository: "CI_PROJECT_PATH",
    commit: "CI_COMMIT_SHA",
    job: "CI_JOB_NAME",
    run: "CI_PIPELINE_ID",
  },
};

const LIST_FLAGS = {
  MUSTER_DIMENSIONS: "--dimension",
  MUSTER_INPUTS: "--input",
  MUSTER_OUTPUTS: "--output",
  MUSTER_ENV: "--env",
  MUSTER_SECRETS: "--secret",
  MUSTER_TAGS: "--tag",
};

function splitWords(text: string): string[] | undefined {
  try {
    return split(text);
  } catch {
    return undefined;
  }
}

/** Quotes group words as they do in a shell. Nothing is expanded. */
function wordsOf(text: string, what: string): string[] {
  const words = splitWords(text.replaceAll("\r\n", "\n"));
  if (words) return words;
  throw new Error(`${what} has a quote that is never closed, or ends in a backslash.`);
}

/** Refuses what only a shell could run as meant, since `true && false` would otherwise succeed. */
function commandOf(text: string): string[] {
  const words = wordsOf(text, "The step's command");
  if (words.length === 0)
    throw new Error("The step has no command: set MUSTER_COMMAND, or the action's `command`.");
  const operator = words.find((word) => SHELL_OPERATORS.includes(word));
  if (operator) throw new Error(`The step's command has "${operator}". ${USE_A_SHELL}`);
  const lineEnds = [...text.trim().matchAll(/(?<!\\|\\\r)\n/g)];
  if (lineEnds.some(({ index }) => splitWords(text.trim().slice(0, index))))
    throw new Error(`The step's command has several lines. ${USE_A_SHELL}`);
  return words;
}

const linesOf = (text = ""): string[] => text.split(/\r?\n/).filter((line) => line.trim() !== "");

function jobTags(env: Env): string[] {
  const variables = Object.entries(TAG_VARIABLES).find(([marker]) => env[marker])?.[1] ?? {};
  return Object.entries(variables).flatMap(([tag, name]) => (env[name] ? [`--tag=${tag}=${env[name]}`] : []));
}

/** The arguments of the `muster run` that a step's variables describe. */
export function runArguments(env: Env): { options: string[]; command: string[] } {
  const lists = Object.entries(LIST_FLAGS).flatMap(([name, flag]) =>
    linesOf(env[name]).map((line) => `${flag}=${line.trim()}`),
  );
  const given = wordsOf(env.MUSTER_OPTIONS ?? "", "The step's options");
  return {
    options: [`--abandon-after=${ABANDON_AFTER}`, ...jobTags(env), ...lists, ...given],
    command: [...commandOf(env.MUSTER_COMMAND ?? ""), ...linesOf(env.MUSTER_ARGS)],
  };
}

/** GitHub obeys lines such as `::set-output` in a step's log, and this one's log comes from another machine. */
export function keepOutputFromGitHub({ GITHUB_ACTIONS, GITHUB_OUTPUT }: Env): void {
  if (!GITHUB_ACTIONS) return;
  const resume = crypto.randomUUID();
  process.stdout.write(`::stop-commands::${resume}\n`);
  process.on("exit", (code) => {
    process.stdout.write(`\n::${resume}::\n`);
    if (GITHUB_OUTPUT) appendFileSync(GITHUB_OUTPUT, `exit-code=${code}\n`);
  });
}
