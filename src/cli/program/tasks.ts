import { type Command, Option } from "commander";
import type { TaskState } from "../../protocol/index.ts";
import { sinceOption, untilOption } from "./moments.ts";
import { resourceOption } from "./resources.ts";
import {
  dimensionOption,
  examples,
  jsonOption,
  limitOption,
  oneOf,
  poolOption,
  positiveNumber,
  tagOption,
} from "./values.ts";

const STATES: TaskState[] = ["blocked", "queued", "running", "succeeded", "failed", "canceled", "expired"];
const body = (): Promise<typeof import("../commands/tasks.ts")> => import("../commands/tasks.ts");

export function declareTaskCommands(program: Command): void {
  program
    .command("tasks")
    .description("list tasks, newest first, or show one")
    .argument("[id]", "the task to show")
    .addOption(poolOption())
    .option("-s, --state <state>", STATES.join(", "), oneOf(STATES))
    .addOption(tagOption("only tasks with this tag"))
    .option("--bot <name>", "only tasks that this bot runs or ran")
    .option("--queue <id>", "only tasks of this queue")
    .option("--stranded", "only queued tasks that no live bot could run")
    .option("--owner <name>", "only tasks of this owner")
    .option("--submitted-by <name>", "only tasks that a token of this name submitted")
    .addOption(sinceOption())
    .addOption(untilOption())
    .addOption(limitOption().default(50))
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples(
        "muster tasks --state failed --tag branch=main",
        "muster tasks --submitted-by nightly --since 12h",
        "muster tasks --json | jq -r '.[].id'",
      ),
    )
    .action(async (id, options) => (await body()).tasks(id, options));

  program
    .command("explain")
    .description("say why a task waits, or how one with given needs would fare")
    .argument("[id]", "the task; leave it out for a dry run")
    .addOption(dimensionOption())
    .option("--cost <number>", "the cost for a dry run", positiveNumber)
    .addOption(resourceOption())
    .addOption(poolOption("the pool for a dry run"))
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples("muster explain default-0001a2b3c4d5e", "muster explain -d os=macos -d 'cores>=8'"),
    )
    .action(async (id, options, command: Command) => {
      if (id && (options.dimension || options.cost || options.resource))
        command.error("error: give a task id or needs, not both");
      await (await body()).explain(id, options);
    });

  program
    .command("cancel")
    .description("cancel tasks by id, tag or queue")
    .argument("[ids...]", "task ids")
    .addOption(tagOption("cancel the waiting tasks with this tag"))
    .option("--queue <id>", "cancel the waiting tasks of this queue")
    .option("--stranded", "cancel the queued tasks that no live bot could run")
    .option("--reason <text>", "shown with the task, and to whoever follows it")
    .option("--running", "with --tag or --queue: stop the running ones too")
    .addOption(
      new Option("--force", "with ids: do not wait for the bot to stop").conflicts([
        "tag",
        "queue",
        "stranded",
      ]),
    )
    .addOption(poolOption("the pool in which to look for tags"))
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples("muster cancel default-0001a2b3c4d5e", "muster cancel --tag pr=1234 --running"),
    )
    .action(async (ids: string[], options, command: Command) => {
      const hasFilter = Boolean(options.tag || options.queue || options.stranded);
      if (hasFilter === ids.length > 0)
        command.error("error: give either task ids, or --tag, --queue or --stranded");
      await (await body()).cancel(ids, options);
    });

  program
    .command("retry")
    .description("run ended tasks again, and print the new ids")
    .argument("<ids...>", "task ids")
    .option("--dependents", "also renew what its failure canceled, and reports on it")
    .option("--force", "even if that undoes a newer holder of its concurrency key")
    .addOption(jsonOption())
    .addHelpText("after", examples("muster retry --dependents default-0001a2b3c4d5e | muster wait"))
    .action(async (ids, options) => (await import("../commands/retry.ts")).retry(ids, options));
}
