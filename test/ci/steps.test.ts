import { execFileSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { scratchDirectory } from "../bot/processes.ts";
import { BIN } from "../cli/bin.ts";
import { launch, NO_TOKEN_FILE, useFarm } from "../cli/farm.ts";
import { startIssuer } from "../support/issuer.ts";

const newFarm = useFarm(NO_TOKEN_FILE);
const SECRET = "correct-horse-battery";
const AWKWARD = ["$(touch pwned)", "`touch pwned`; touch pwned", `it's "quoted" \\`, "--help", "*"];
const PRINT_ALL = `sh -c 'printf "<%s>\\n" "$@" "$GREETING" "$DEPLOY"; exit 7' sh`;
const PRINTED = [...AWKWARD, "a b; $(c)", "***"].map((text) => `<${text}>`);

const npmSetting = (name: string) => execFileSync("npm", ["config", "get", name]).toString().trim();
/** The packages that the action installs are in this user's cache. */
const NPM_SETTINGS = {
  npm_config_userconfig: npmSetting("userconfig"),
  npm_config_cache: npmSetting("cache"),
  npm_config_prefer_offline: "true",
};

/** The first example in the docs that has this text. */
const documented = (text: string) =>
  [...readFileSync("docs/ci.md", "utf8").matchAll(/^```\w+\n(.*?)^```/gms)].find(([, code]) =>
    code!.includes(text),
  )![1]!;

/** A bot, a trust and a repository, and a home with no token in it. */
async function setUp(claims: Record<string, string>) {
  const farm = newFarm();
  const issuer = await startIssuer();
  onTestFinished(issuer.close);
  const { url } = farm.server;
  await farm.client.createTrust({
    name: farm.pool,
    issuer: issuer.url,
    audience: url,
    claims,
    role: "submit",
  });
  const { token } = await farm.client.createToken({ name: "worker", role: "bot" });
  await farm.startBot("worker", ["-d", "os=linux"], { env: { MUSTER_TOKEN: token } });
  const [home, repository] = [scratchDirectory(), scratchDirectory()];
  const git = (...args: string[]) =>
    execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd: repository })
      .toString()
      .trim();

  function write(path: string, text: string) {
    mkdirSync(dirname(`${repository}/${path}`), { recursive: true });
    writeFileSync(`${repository}/${path}`, text);
  }
  function commit(remote: string) {
    git("init", "-qb", "main");
    git("remote", "add", "origin", remote);
    git("add", ".");
    git("commit", "-qm", "Add a pipeline");
    return git("rev-parse", "HEAD");
  }
  async function run(program: string, args: string[], path: string[], more = {}) {
    const PATH = [...path, dirname(process.execPath), process.env.PATH].join(":");
    const env = {
      HOME: home,
      XDG_CACHE_HOME: home,
      XDG_CONFIG_HOME: home,
      PATH,
      NO_COLOR: "1",
      GITHUB_ACTIONS: undefined,
      ...more,
    };
    const { code, stdout, stderr } = await launch(program, args, { cwd: repository, env }).ended;
    return { code, log: stdout + stderr };
  }
  function installMuster() {
    mkdirSync(`${home}/bin`);
    writeFileSync(`${home}/bin/muster`, `#!/bin/sh\nexec node '${BIN}' "$@"\n`, { mode: 0o755 });
    return `${home}/bin`;
  }
  async function tasks() {
    const { items } = await farm.client.listTasks({ pool: farm.pool });
    return Promise.all(items.reverse().map(({ id }) => farm.client.getTask(id)));
  }
  return { farm, issuer, url, repository, write, commit, run, installMuster, tasks };
}

test("the GitHub Action, under act", async () => {
  const { farm, issuer, url, repository, write, commit, run, tasks } = await setUp({ repository: "acme/*" });
  const workflow = parse(documented("id-token: write"));
  const [, step] = workflow.jobs.test.steps;
  const uses = "./muster";
  const command = `sh -ec "cp sent back; echo '::set-output name=forged::yes'"`;
  step.uses = uses;
  step.with.url = url;
  step.with.command = command;
  step.with.outputs = "back";
  workflow.env = { MUSTER_POOL: farm.pool, ...issuer.githubEnv };
  workflow.jobs.test.steps.push(
    {
      id: "second",
      uses,
      env: { DEPLOY: SECRET },
      with: {
        url,
        command: PRINT_ALL,
        args: AWKWARD.join("\n"),
        env: "GREETING=a b; $(c)",
        secrets: "DEPLOY",
      },
    },
    { if: "failure()", run: "cat back; echo code=${{ steps.second.outputs.exit-code }}" },
  );
  write(".github/workflows/test.yml", stringify(workflow));
  // As on a hosted runner, the action comes with no packages and no build.
  for (const path of ["action.yml", "package.json", "package-lock.json", ".npmrc", "scripts", "src"])
    cpSync(path, `${repository}/muster/${path}`, { recursive: true });
  write("sent", "there and back\n");
  write(".gitignore", "node_modules\ndist\n");
  const sha = commit("https://github.com/acme/app.git");

  const onHost = ["-P", "ubuntu-latest=-self-hosted", "--container-daemon-socket", "-", "--no-cache-server"];
  const { code, log } = await run(
    "act",
    [...onHost, "--action-offline-mode", "--secret", "GITHUB_TOKEN=none"],
    [resolve(".tools/bin")],
    { ACT_DISABLE_VERSION_CHECK: "1", ...NPM_SETTINGS },
  );

  for (const text of [...PRINTED, "there and back", "code=7"]) expect(log).toContain(text);
  expect(log).not.toContain(SECRET);
  expect(log).not.toMatch(/::set-output:: forged/);
  expect(code).toBe(1);
  const tags = { repository: "acme/app", commit: sha, job: "test" };
  const submittedBy = `${farm.pool}:repo:acme/app:ref:refs/heads/main`;
  expect(await tasks()).toMatchObject([
    { state: "succeeded", tags, submittedBy, abandonSecs: 300, dimensions: { os: ["linux"] } },
    { state: "failed", tags, submittedBy },
  ]);
});

test("the GitLab template, under gitlab-ci-local", async () => {
  const { farm, issuer, url, write, commit, run, installMuster, tasks } = await setUp({
    project_path: "acme/*",
  });
  const { test: job } = parse(documented("extends: .muster"));
  delete job.image;
  const text = (value: string) => ({ value, expand: false });
  Object.assign(job.variables, {
    MUSTER_COMMAND: text(PRINT_ALL),
    MUSTER_ARGS: text(AWKWARD.join("\n")),
    MUSTER_ENV: text("GREETING=a b; $(c)"),
    MUSTER_SECRETS: "DEPLOY",
  });
  write("muster.yml", readFileSync("ci/gitlab.yml", "utf8"));
  write(".gitlab-ci.yml", stringify({ include: [{ local: "muster.yml" }], test: job }));
  const sha = commit("https://gitlab.com/acme/app.git");

  // gitlab-ci-local signs no ID token, so it is given the one that GitLab would make.
  const sub = "project_path:acme/app:ref_type:branch:ref:main";
  const MUSTER_ID_TOKEN = await issuer.sign({ aud: url, sub, project_path: "acme/app" });
  const variables = { MUSTER_URL: url, MUSTER_POOL: farm.pool, MUSTER_ID_TOKEN, DEPLOY: SECRET };
  const flags = Object.entries(variables).map(([name, value]) => `--variable=${name}=${value}`);
  const { code, log } = await run(resolve("node_modules/.bin/gitlab-ci-local"), flags, [installMuster()]);

  for (const printed of PRINTED) expect(log).toContain(printed);
  expect(log).not.toContain(SECRET);
  expect(log).toMatch(/FAIL +7/);
  expect(code).toBe(1);
  expect(await tasks()).toMatchObject([
    { tags: { repository: "acme/app", commit: sha, job: "test" }, submittedBy: `${farm.pool}:${sub}` },
  ]);
});

test("the shell line of the Jenkins snippet", async () => {
  const { farm, url, write, run, installMuster, tasks } = await setUp({ unused: "claim" });
  const script = /sh '''(.*?)'''/s.exec(documented("withCredentials"))![1]!.replace("make test", "sh build");
  write("build", "exit 7");
  const { token } = await farm.client.createToken({ name: "jenkins", role: "submit" });
  const job = { GIT_URL: "git@example.com:acme/app", GIT_COMMIT: "4f2a9c1", JOB_NAME: "a b/main" };
  const env = { MUSTER_URL: url, MUSTER_TOKEN: token, MUSTER_POOL: farm.pool, ...job };
  expect((await run("sh", ["-ec", script], [installMuster()], env)).code).toBe(7);
  expect(await tasks()).toMatchObject([
    { tags: { commit: "4f2a9c1", job: "a b/main" }, submittedBy: "jenkins" },
  ]);
});
