import { homedir } from "node:os";
import { join } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { examples, oneOf, path, size, wholeNumber } from "./values.ts";

const LOG_LEVELS = ["trace", "debug", "info", "warn", "error", "fatal", "silent"] as const;

const trimmed = (text: string): string => text.trim();

function host(text: string): string {
  const name = text.trim().replace(/^\[(.*)\]$/, "$1");
  if (/^([\w.-]+|[\da-f.]*:[\da-f.]*:[\da-f:.]*(%\w+)?)$/i.test(name)) return name;
  throw new InvalidArgumentError("Give an address or a name alone, such as 0.0.0.0.");
}

function keyPrefix(text: string): string {
  if (/^[\w.:-]{1,64}$/.test(text.trim())) return text.trim();
  throw new InvalidArgumentError("Use up to 64 letters, digits and . _ : -");
}

function setting<T>(flags: string, description: string, read: (text: string) => T): Option {
  const option = new Option(flags, description).argParser(read);
  return option.env(`MUSTER_${option.name().toUpperCase().replaceAll("-", "_")}`);
}

function yesOrNo(text: string): boolean {
  const yes = ["true", "yes", "on", "1"];
  return yes.includes(oneOf([...yes, "false", "no", "off", "0"])(text));
}

export function declareServerCommands(program: Command): void {
  program
    .command("serve")
    .description("run the scheduling server")
    .addOption(
      setting("--port <number>", "the port; 0 takes a free one", wholeNumber(0, 65_535)).default(8470),
    )
    .addOption(setting("--host <address>", "the address to listen on", host).default("127.0.0.1"))
    .addOption(setting("--redis <url>", "a Redis to use in place of the private one", trimmed))
    .addOption(setting("--prefix <text>", "the start of every Redis key", keyPrefix).default("muster"))
    .addOption(
      setting("--data-dir <path>", "home of the admin token, the private Redis and the files", path).default(
        join(homedir(), ".muster"),
        "~/.muster",
      ),
    )
    .addOption(
      setting(
        "--files <place>",
        "a folder or s3://BUCKET/FOLDER for tasks' files (default: in the data directory)",
        (text) => path(text.trim()),
      ),
    )
    .addOption(setting("--files-max <size>", "the most that they may take (default: 20G)", size))
    .addOption(
      setting(
        "--min-replicas <count>",
        "replicas that must confirm each write (default: 1 with Sentinel or Cluster, else 0)",
        wholeNumber(0, 100),
      ),
    )
    .addOption(
      setting(
        "--allow-volatile-redis [yes|no]",
        "accept a Redis with no append-only file or replica",
        yesOrNo,
      )
        .preset("yes")
        .default(false, "no"),
    )
    .addOption(setting("--tls-cert <file>", "serve HTTPS with this PEM certificate", path))
    .addOption(setting("--tls-key <file>", "the certificate's private key", path))
    .addOption(setting("--log-level <level>", LOG_LEVELS.join(", "), oneOf(LOG_LEVELS)).default("info"))
    .addHelpText(
      "after",
      examples("muster serve", "muster serve --host 0.0.0.0 --redis redis://redis.internal"),
    )
    .action(async (options, command: Command) => {
      if (!options.tlsCert !== !options.tlsKey) command.error("error: give both --tls-cert and --tls-key");
      await (await import("../commands/serve.ts")).serve(options);
    });

  program
    .command("demo")
    .description("try the dashboard on a throwaway server with a simulated fleet")
    .option("--port <number>", "the port; 0 takes a free one", wholeNumber(0, 65_535), 0)
    .addHelpText("after", examples("muster demo"))
    .action(async (options) => (await import("../commands/demo.ts")).demo(options));

  program
    .command("setup")
    .description("install Redis through the system's package manager, if it is missing")
    .addHelpText("after", examples("muster setup && muster serve"))
    .action(async () => (await import("../commands/setup.ts")).setup());
}
