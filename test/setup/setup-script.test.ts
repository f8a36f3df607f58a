import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { temporaryDir } from "../production/fixtures.ts";
import { MUSTER } from "../support/process.ts";

/** Runs `muster setup` on a PATH that holds only these shell scripts, so nothing is really installed. */
function setUpWith(programs: Record<string, string>) {
  const dir = temporaryDir();
  for (const [name, script] of Object.entries(programs))
    writeFileSync(join(dir, name), `#!/bin/sh\n${script.replaceAll("BIN", dir)}\n`, { mode: 0o755 });
  return spawnSync(process.execPath, [MUSTER, "setup"], { env: { PATH: dir }, encoding: "utf8" });
}

const redis = (version) => `echo Redis server v=${version}`;
const installsRedis = `echo "brew got: $*"; echo "#!/bin/sh\n${redis("8.0.0")}" > BIN/redis-server`;

test("installs nothing when Redis or Valkey is there", () => {
  for (const name of ["redis-server", "valkey-server"]) {
    const { status, stderr } = setUpWith({ [name]: redis("7.0.15"), brew: "echo brew got: $*" });
    expect(stderr).toMatch(/^muster: Redis is installed[^\n]*\n$/);
    expect(status).toBe(0);
  }
});

test("says what it is about to install, then installs it", () => {
  const { status, stderr } = setUpWith({ "redis-server": redis("6.2.0"), brew: installsRedis });
  expect(stderr).toMatch(/about to install Redis 7.0 or later\n.*brew got: install redis\n.*is installed/s);
  expect(status).toBe(0);
});

test("fails when the package manager brings no Redis, or there is none", () => {
  expect(setUpWith({ brew: "exit 1" })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("could not get Redis"),
  });
  const { status, stderr } = setUpWith({});
  expect(stderr).toContain("neither apt nor Homebrew");
  expect(status).toBe(1);
});

test("asks apt for its version of Redis before it installs one", () => {
  const aptWith = (version) =>
    setUpWith({
      sudo: '"$@"',
      env: 'exec /usr/bin/env "$@"',
      "apt-cache": `echo "  Installed: (none)"; echo "  Candidate: ${version}"`,
      "apt-get": `case "$*" in *install*) echo "#!/bin/sh\n${redis("7.0.15")}" > BIN/redis-server; /bin/chmod +x BIN/redis-server; esac`,
      systemctl: "",
    });
  const old = aptWith("5:6.0.16-1ubuntu1.1");
  expect(old).toMatchObject({ status: 1, stderr: expect.stringMatching(/only Redis 6.0.16.*--redis URL/) });
  expect(old.stderr).not.toContain("install -y");
  expect(aptWith("5:7.0.15-1~deb12u1").status).toBe(0);
});

test("the lock file names no registry", () => {
  expect(readFileSync(new URL("../../package-lock.json", import.meta.url), "utf8")).not.toContain(
    '"resolved"',
  );
});
