import { expect, test } from "vitest";
import { Ledger } from "./ledger.ts";

const sound = { state: "succeeded", payload: "key", result: { lease: "first" } };

test.each([
  ["is lost", (ledger) => ledger.check("key", "task", undefined)],
  ["as both", (ledger) => ledger.noteSubmit("key", "twin")],
  ["two results", (ledger) => ledger.noteFinish({ id: "task", lease: "second" }, true)],
  ["refused a repeat", (ledger) => ledger.noteFinish({ id: "task", lease: "first" }, false)],
  ["ended as running", (ledger) => ledger.check("key", "task", { ...sound, state: "running" })],
  ["payload", (ledger) => ledger.check("key", "task", { ...sound, payload: "other" })],
  ["other than", (ledger) => ledger.check("key", "task", { ...sound, result: { lease: "second" } })],
])("the ledger notices: %s", (words, goWrong) => {
  const ledger = new Ledger();
  ledger.noteSubmit("key", "task");
  ledger.noteFinish({ id: "task", lease: "first" }, true);
  ledger.noteFinish({ id: "task", lease: "late" }, false);
  ledger.check("key", "task", sound);
  goWrong(ledger);
  expect(ledger.violations).toEqual([expect.stringContaining(words)]);
});
