import { expect, test } from "vitest";
import { runArguments } from "../../src/cli/tasks/ci-step.ts";
import { BIN } from "../cli/bin.ts";
import { launch } from "../cli/farm.ts";

const commandOf = (MUSTER_COMMAND?: string, MUSTER_ARGS?: string) =>
  runArguments({ MUSTER_COMMAND, MUSTER_ARGS }).command;

test.each([
  ["  make   test\r\n", ["make", "test"]],
  [`echo "a b" '$HOME' $(id) * ''`, ["echo", "a b", "$HOME", "$(id)", "*", ""]],
  ["make \\\r\n  test", ["make", "test"]],
  ["sh -ec '\r\ncd app && make\r\nmake test\r\n'\r\n", ["sh", "-ec", "\ncd app && make\nmake test\n"]],
])("the command %j is split by its quotes alone", (text, words) => {
  expect(commandOf(text)).toEqual(words);
});

test.each([
  [undefined, /no command/],
  ["true && false", /has "&&"/],
  ["make | tee log", /has "\|"/],
  ["true\nfalse", /several lines/],
  ["echo 'a\nb'\r\nfalse", /several lines/],
  ["echo it's", /never closed/],
])("the command %j is refused", (text, message) => {
  expect(() => commandOf(text)).toThrow(message);
});

test("arguments are taken as they are, and no value becomes an option", () => {
  expect(commandOf("echo", " a 'b' \r\n&&\n\n")).toEqual(["echo", " a 'b' ", "&&"]);
  const env = { MUSTER_COMMAND: "true", MUSTER_TAGS: " --priority=0 \r\n", MUSTER_OPTIONS: "--name 'a b'" };
  expect(runArguments(env).options).toEqual(["--abandon-after=5m", "--tag=--priority=0", "--name", "a b"]);
});

test("a stray word among the options is not run", async () => {
  const env = { MUSTER_COMMAND: "false", MUSTER_OPTIONS: "--quiet true" };
  const ended = await launch(process.execPath, [BIN, "step"], { env }).ended;
  expect(ended).toMatchObject({ code: 125, stderr: expect.stringContaining('stray word "true"') });
});
