import { type Command, InvalidArgumentError } from "commander";
import type { Role } from "../../protocol/index.ts";
import { splitPair } from "../../protocol/pairs.ts";
import { sinceOption, untilOption } from "./moments.ts";
import {
  duration,
  examples,
  jsonOption,
  limitOption,
  list,
  oneOf,
  type Pairs,
  positiveNumber,
  wholeNumber,
} from "./values.ts";

const ROLES: Role[] = ["read", "submit", "bot", "admin"];
const ISSUERS = new Map([
  ["github", "https://token.actions.githubusercontent.com"],
  ["gitlab", "https://gitlab.com"],
]);
const tokens = (): Promise<typeof import("../commands/token.ts")> => import("../commands/token.ts");
const trusts = (): Promise<typeof import("../commands/trust.ts")> => import("../commands/trust.ts");

const issuer = (text: string): string => ISSUERS.get(text.trim().toLowerCase()) ?? text;

function claim(text: string, earlier: Pairs = {}): Pairs {
  const [name, pattern] = splitPair(text, "=")?.map((part) => part.trim()) ?? [];
  if (!name) throw new InvalidArgumentError("Write it as claim=value, such as 'repository=acme/*'.");
  if (Object.hasOwn(earlier, name))
    throw new InvalidArgumentError("A trust has one pattern for a claim: make a trust for each.");
  return { ...earlier, [name]: pattern! };
}

const withRights = (command: Command): Command =>
  command
    .requiredOption("-r, --role <role>", ROLES.join(", "), oneOf(ROLES))
    .option("-p, --pool <names>", "the only pools that it may use (default: all)", list)
    .option("--owner <name>", "the owner of every task that it submits")
    .option("--best-priority <0-255>", "the lowest priority number that it may give", wholeNumber(0, 255))
    .option("--max-waiting <count>", "the most tasks that it may have waiting in a pool", wholeNumber(1, 1e9))
    .option("--requests-per-sec <number>", "the most requests a second to each server", positiveNumber)
    .option("--bots <pattern>", "the names that it may poll under, such as 'mac-*'");

function declareToken(token: Command): void {
  withRights(token.command("create"))
    .description("make a token and print it, this once")
    .argument("<name>", "who holds it; tasks and logs show this name")
    .option("--expires <time>", "how long it lasts (default: until revoked)", duration)
    .addOption(jsonOption())
    .addHelpText(
      "after",
      examples(
        "muster token create linux-bots --role bot --pool ci --bots 'linux-*' --expires 90d",
        "muster token create nightly --role submit --best-priority 150 --max-waiting 500",
      ),
    )
    .action(async (name, options) => (await tokens()).create(name, options));

  token
    .command("list")
    .description("list the tokens, without their secrets")
    .addOption(jsonOption())
    .addHelpText("after", examples("muster token list"))
    .action(async (options) => (await tokens()).list(options));

  token
    .command("revoke")
    .description("end tokens")
    .argument("<ids...>", 'ids from "muster token list"')
    .addOption(jsonOption())
    .addHelpText("after", examples("muster token revoke $ID"))
    .action(async (ids, options) => (await tokens()).revoke(ids, options));
}

const TRUST_EXAMPLE =
  "muster trust create acme --issuer github --audience https://muster.example.com --claim 'repository=acme/*' --role submit";

function declareTrust(trust: Command): void {
  const create = trust
    .command("create")
    .description("let the jobs with these claims exchange their OIDC token for a token")
    .argument("<name>", "tasks and logs show this name, with the job's subject")
    .requiredOption("--issuer <url>", "github, gitlab, or the URL of any other issuer", issuer)
    .requiredOption("--audience <text>", "the server's URL, as the jobs have it in MUSTER_URL")
    .requiredOption(
      "-c, --claim <claim=value>",
      "what a job's token must have; * is any text; repeatable",
      claim,
    );
  withRights(create)
    .option("--owner-claim <claim>", "take the owner from this claim")
    .option("--token-lasts <time>", "how long a job's token lasts (default: 12h)", duration)
    .addOption(jsonOption())
    .addHelpText("after", examples(TRUST_EXAMPLE))
    .action(async (name, options) => (await trusts()).create(name, options));

  trust
    .command("list")
    .description("list the trusts")
    .addOption(jsonOption())
    .addHelpText("after", examples("muster trust list"))
    .action(async (options) => (await trusts()).list(options));

  trust
    .command("delete")
    .description("delete trusts, and end the tokens that came from them")
    .argument("<names...>", "the trusts' names")
    .addOption(jsonOption())
    .addHelpText("after", examples("muster trust delete acme"))
    .action(async (names, options) => (await trusts()).remove(names, options));
}

export function declareAccessCommands(program: Command): void {
  declareToken(
    program
      .command("token")
      .description("create, list and revoke access tokens")
      .addHelpText("after", examples("muster token create ci --role submit", "muster token list")),
  );
  declareTrust(
    program
      .command("trust")
      .description("let CI jobs in by their OIDC tokens")
      .addHelpText("after", examples(TRUST_EXAMPLE, "muster trust list")),
  );

  program
    .command("audit")
    .description("show what operators did, newest first")
    .option("-p, --pool <name>", "only in this pool (default: all)")
    .option("--by <name>", "only by tokens of this name")
    .option("--action <name>", "only this action, such as cancelTask")
    .addOption(sinceOption())
    .addOption(untilOption())
    .addOption(limitOption().default(50))
    .addOption(jsonOption())
    .addHelpText("after", examples("muster audit --since 2h", "muster audit --action patchPool --pool ci"))
    .action(async (options) => (await import("../commands/audit.ts")).audit(options));
}
