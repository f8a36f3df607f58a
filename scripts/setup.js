// Installs what is missing, and says so first. It runs before any npm package is there.
//   redis  Redis alone: this is `muster setup`
//   build  the npm packages, then the build if a source has changed
//   start  both
//   test   both, and the programs that the tests drive
import { spawnSync } from "node:child_process";
import {
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  statSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { fileURLToPath } from "node:url";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const TOOLS_DIR = `${process.cwd()}/.tools`;
process.env.PATH += `:/usr/sbin:${TOOLS_DIR}/bin`;

const say = (text) => console.error(`muster: ${text}`);
const outputOf = (program, ...args) => spawnSync(program, args, { encoding: "utf8" }).stdout ?? "";
const onPath = (program) => outputOf("/bin/sh", "-c", 'command -v "$0"', program) !== "";

function fail(text) {
  say(text);
  process.exit(1);
}

function run(...command) {
  say(`running ${command.join(" ")}`);
  // Standard output stays clean for `npm pack`, whose callers read the file's name from it.
  return spawnSync(command[0], command.slice(1), { stdio: ["inherit", 2, 2] }).status === 0;
}

const hasRedis = () =>
  [process.env.MUSTER_REDIS_SERVER || "redis-server", "valkey-server"].some(
    (program) => Number(/\bv=(\d+)/.exec(outputOf(program, "--version"))?.[1]) >= 7,
  );

const REDIS = { name: "Redis 7.0 or later", isThere: hasRedis, apt: "redis-server", brew: "redis" };
const tool = (name, packages) => ({ name, isThere: () => onPath(name), apt: name, brew: name, ...packages });
const TEST_TOOLS = [
  ...["curl", "jq", "python3", "openssl", "nginx", "git", "rsync"].map((name) => tool(name)),
  tool("promtool", { apt: "prometheus", brew: "prometheus" }),
  ...(process.platform === "linux" ? [tool("systemd-analyze", { apt: "systemd" })] : []),
  tool("chromium", {
    isThere: () => onPath("chromium") || existsSync("/Applications/Google Chrome.app"),
    brew: "google-chrome",
  }),
  tool("firefox-esr", {
    isThere: () => onPath("firefox-esr") || onPath("firefox") || existsSync("/Applications/Firefox.app"),
    brew: "firefox",
  }),
];
/** Debian does not have these. They go to .tools/bin. */
const CONDA_TEST_TOOLS = [tool("act", { conda: "act" }), tool("minio", { conda: "minio-server" })];

/** Ubuntu 22.04 and Debian 11 have Redis 6, which would be installed and started for nothing. */
function refuseOldRedis() {
  const policy = outputOf("env", "LC_ALL=C", "apt-cache", "policy", REDIS.apt);
  const version = /Candidate: (?:\d+:)?([\d.]+)/.exec(policy)?.[1];
  if (parseInt(version) < 7)
    fail(
      `apt has only Redis ${version} here, so nothing was installed. Get ${REDIS.name} from Redis's own apt ` +
        "repository (https://redis.io/docs/latest/operate/oss_and_stack/install/) and try again, " +
        'or use one that runs elsewhere: "muster serve --redis URL".',
    );
}

function installWithApt(packages) {
  const asRoot = process.getuid() === 0 ? [] : ["sudo"];
  const apt = [...asRoot, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"];
  // Debian starts a package's service. Muster runs its own copies, so a new one is switched off again.
  const isNewService = (name) =>
    ["redis-server", "nginx", "prometheus"].includes(name) &&
    !existsSync(`/lib/systemd/system/${name}.service`);
  const services = existsSync("/run/systemd/system") ? packages.filter(isNewService) : [];
  run(...apt, "update");
  if (packages.includes(REDIS.apt)) refuseOldRedis();
  run(...apt, "install", "-y", "--no-install-recommends", ...packages);
  if (services.length > 0) run(...asRoot, "systemctl", "disable", "--now", ...services);
}

function installPrograms(programs) {
  const missing = () => programs.filter((program) => !program.isThere());
  const names = () => new Intl.ListFormat("en").format(missing().map((program) => program.name));
  if (missing().length === 0) return;
  say(`about to install ${names()}`);
  if (onPath("apt-get")) installWithApt(missing().map((program) => program.apt));
  else if (onPath("brew")) run("brew", "install", ...missing().map((program) => program.brew));
  else fail(`found neither apt nor Homebrew. Install ${names()} yourself, then try again.`);
  if (missing().length > 0) fail(`could not get ${names()} that way. Install it yourself, then try again.`);
}

function installFromConda(programs) {
  const conda = ["micromamba", "mamba", "conda"].find(onPath);
  for (const program of programs.filter(({ isThere }) => !isThere())) {
    say(`about to install ${program.name}`);
    const verb = existsSync(`${TOOLS_DIR}/conda-meta`) ? "install" : "create";
    const from = ["--override-channels", "-c", "conda-forge"];
    if (conda) run(conda, verb, "-y", "-q", "-p", TOOLS_DIR, ...from, program.conda);
    else if (onPath("brew")) run("brew", "install", program.brew);
    if (!program.isThere())
      fail(
        `could not get ${program.name} from conda-forge or Homebrew. Install it or micromamba, then try again.`,
      );
  }
}

function installPackages() {
  const readJson = (file) => (existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {});
  const isMissing = ([path, { version, optional }]) =>
    path !== "" && !optional && readJson(`${path}/package.json`).version !== version;
  if (!Object.entries(readJson("package-lock.json").packages).some(isMissing)) return;
  say("about to install the npm packages");
  // These flags undo what an outer `npm install --global` or `--omit=dev` passes down.
  const here = ["--global=false", "--location=project", "--prefix=.", "--include=dev", "--dry-run=false"];
  if (!run("npm", "ci", ...here, "--ignore-scripts", "--no-audit", "--no-fund")) fail("npm ci failed.");
}

function build() {
  const stamp = "dist/.built";
  const filesIn = (dir) => [dir, ...readdirSync(dir, { recursive: true }).map((file) => `${dir}/${file}`)];
  const sources = ["package-lock.json", "tsconfig.json", ...["src", "scripts"].flatMap(filesIn)];
  const builtAt = existsSync(stamp) ? statSync(stamp).mtimeMs : 0;
  if (sources.every((file) => statSync(file).mtimeMs < builtAt)) return;
  if (!run("npm", "run", "--silent", "--global=false", "--prefix=.", "build")) fail("the build failed.");
  writeFileSync(stamp, "");
}

/**
 * To prepare `npm install --global git+URL`, npm links its temporary clone into place, installs
 * through the link, and deletes the clone. Returns that link, if this is such a run.
 */
function linkToTemporaryClone() {
  const {
    _PACOTE_NO_PREPARE_: isGitInstall,
    npm_config_global: isGlobal,
    npm_config_global_prefix: prefix,
  } = process.env;
  if (!isGitInstall || isGlobal !== "true") return undefined;
  const link = `${prefix}/lib/node_modules/muster-scheduler`;
  return lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink() ? link : undefined;
}

const goal = process.argv[2];
if (goal !== "build") installPrograms(goal === "test" ? [REDIS, ...TEST_TOOLS] : [REDIS]);
if (goal === "test") installFromConda(CONDA_TEST_TOOLS);
if (goal === "redis") {
  say('Redis is installed. Start the server with "muster serve".');
} else {
  const link = linkToTemporaryClone();
  if (link) unlinkSync(link);
  installPackages();
  build();
  if (link && !run("npm", "install", "--global", "--install-links", ".")) fail("npm install failed.");
}
