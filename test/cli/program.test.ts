import { readFileSync } from "node:fs";
import type { Command } from "commander";
import { expect, onTestFinished, test, vi } from "vitest";
import { formatSecs } from "../../src/cli/printing/format.ts";
import { buildProgram } from "../../src/cli/program/index.ts";
import { dimension, duration } from "../../src/cli/program/values.ts";
import { dropStrayVariables } from "../../src/cli/program/variables.ts";
import { findServer } from "../../src/cli/connecting/server-address.ts";
import { printTable } from "../../src/cli/printing/table.ts";
import { BIN } from "./bin.ts";
import { launch } from "./farm.ts";

const withChildren = (command: Command): Command[] => [command, ...command.commands.flatMap(withChildren)];
const commands = withChildren(buildProgram());

test("every command's help has examples", () => {
  for (const command of commands) {
    let help = "";
    command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    expect(help, command.name()).toMatch(/Examples:\n .*muster/);
  }
});

test("the docs name every flag", () => {
  const docs = ["cli", "bots", "production", "simulator"]
    .map((page) => readFileSync(`docs/${page}.md`, "utf8"))
    .join();
  const flags = commands.flatMap((command) => command.options.map((option) => option.long!));
  expect(flags.filter((flag) => !new RegExp(`${flag}(?![\\w-])`).test(docs))).toEqual([]);
});

test.each([
  [["--port", "http"], {}, "from 0 to 65535"],
  [[], { MUSTER_PORT: "70000" }, "MUSTER_PORT"],
  [["--host", "localhost:80"], {}, "address or a name alone"],
  [["--prefix", "{a}"], {}, "letters, digits"],
  [["--tls-cert", "cert.pem"], {}, "both --tls-cert and --tls-key"],
  [[], { MUSTER_ALLOW_VOLATILE_REDIS: "maybe" }, "true, yes"],
])("serve refuses %j %j", async (flags, env, message) => {
  const ended = await launch(process.execPath, [BIN, "serve", ...flags], { env }).ended;
  expect(ended).toEqual({ code: 2, stdout: "", stderr: expect.stringContaining(message) });
});

test("what Kubernetes sets for the Services muster and muster-redis changes no setting", async () => {
  const linksOf = (service: string, port: number) => ({
    [`${service}_SERVICE_HOST`]: "10.0.0.11",
    [`${service}_SERVICE_PORT`]: `${port}`,
    [`${service}_SERVICE_PORT_HTTP`]: `${port}`,
    [`${service}_PORT`]: `tcp://10.0.0.11:${port}`,
    [`${service}_PORT_${port}_TCP`]: `tcp://10.0.0.11:${port}`,
    [`${service}_PORT_${port}_TCP_PROTO`]: "tcp",
    [`${service}_PORT_${port}_TCP_PORT`]: `${port}`,
    [`${service}_PORT_${port}_TCP_ADDR`]: "10.0.0.11",
  });
  const env = { ...linksOf("MUSTER", 80), ...linksOf("MUSTER_REDIS", 6379) };
  // A lone --tls-cert is refused only after every setting has been read.
  const { stderr } = await launch(process.execPath, [BIN, "serve", "--tls-cert", "c"], { env }).ended;
  expect(stderr).toContain("both --tls-cert and --tls-key");

  dropStrayVariables(env);
  const read = commands.flatMap((command) => command.options.map((option) => option.envVar));
  expect(read).toContain("MUSTER_PORT");
  expect(Object.keys(env).filter((name) => read.includes(name))).toEqual([]);
});

test("the local token is for local addresses alone", () => {
  const local = { url: "http://10.1.2.3:8470", token: "local" };
  for (const MUSTER_URL of [undefined, "localhost:8470", "http://[::1]:1", "HTTP://127.0.0.1/"]) {
    expect(findServer({ MUSTER_URL }, local).token).toBe("local");
  }
  for (const MUSTER_URL of ["ci.example", "http://127.0.0.1.example", "http://localhost@ci.example"]) {
    expect(() => findServer({ MUSTER_URL }, local)).toThrow("Set MUSTER_TOKEN");
    expect(findServer({ MUSTER_URL, MUSTER_TOKEN: "given" }, local).token).toBe("given");
  }
});

test("dimensions are read as people write them", () => {
  const typed = ["OS =linux|macos", "cores>=8", "cores=<64", "arch!=arm64", "constructor=a=b"];
  expect(typed.reduce((all, text) => dimension(text, all), {})).toEqual({
    os: ["linux|macos"],
    cores: [">=8", "<64"],
    arch: ["!arm64"],
    constructor: ["a=b"],
  });
  expect(() => dimension("linux")).toThrow("key=value");
});

test("times are read and written with units", () => {
  expect(["90", "1.5m", " 2 H", "30d", "1h30m"].map(duration)).toEqual([90, 90, 7200, 2_592_000, 5400]);
  expect(() => duration("soon")).toThrow("10m");
  expect([-1, 0.24, 59.9, 61, 3660, 90_000].map(formatSecs).join(" ")).toBe("0s 0.2s 59s 1m1s 1h1m 1d1h");
});

test("a table lines up wide characters", () => {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  printTable(["構築", "e\u0301", "tests"], { NAME: (name) => name, END: () => null });
  expect(write.mock.calls.join("")).toBe("NAME   END\n構築   -\ne\u0301      -\ntests  -\n");
});

test("a table cuts a cell by its width, and never inside an emoji", () => {
  const write = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  const coder = "👩‍💻";
  printTable([coder.repeat(30)], { ID: () => 1, NAME: (name) => name, END: () => null });
  expect(write.mock.calls.join("")).toBe(`ID  ${"NAME".padEnd(47)}  END\n1   ${coder.repeat(23)}…  -\n`);
});
