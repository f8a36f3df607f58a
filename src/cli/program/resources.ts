import { InvalidArgumentError, Option } from "commander";
import type { Offers, Resources } from "../../protocol/index.ts";
import { splitPair } from "../../protocol/pairs.ts";

const NUMBER = /^\d*\.?\d+$/;

function readPair(text: string, example: string): [name: string, value: string] {
  const [name, value] = splitPair(text, "=")?.map((part) => part.trim()) ?? [];
  if (!name || !value) throw new InvalidArgumentError(`Write it as ${example}.`);
  return [name.toLowerCase(), value];
}

function resource(text: string, earlier: Resources = {}): Resources {
  const [name, value] = readPair(text, "name=amount, such as cpu=4");
  if (!NUMBER.test(value))
    throw new InvalidArgumentError("Give a number, such as gpu=1: the bot picks the units.");
  return { ...earlier, [name]: Number(value) };
}

export const resourceOption = (): Option =>
  new Option(
    "--resource <name=amount>",
    "how much it takes of a bot's resource, such as cpu=4; repeatable",
  ).argParser(resource);

function offerOf(name: string, value: string): Offers[string] {
  if (!NUMBER.test(value)) return value.split(",").flatMap((unit) => unit.trim() || []);
  const amount = Number(value);
  // GPUs are numbered from 0, and a command must be told which are its own. So gpu=0 is the only one.
  const isGpuCount = name === "gpu" && Number.isInteger(amount) && amount <= 256;
  return isGpuCount ? Array.from({ length: Math.max(amount, 1) }, (_, at) => String(at)) : amount;
}

function offer(text: string, earlier: Offers = {}): Offers {
  const [name, value] = readPair(text, "name=amount or name=unit,unit, such as gpu=0,1");
  if (Object.hasOwn(earlier, name))
    throw new InvalidArgumentError(`Give ${name} once, with commas between its units.`);
  return { ...earlier, [name]: offerOf(name, value) };
}

export const offerOption = (): Option =>
  new Option(
    "--resource <name=amount|units>",
    "something that its tasks share, beyond cpu and memory_gb, such as gpu=0,1; repeatable",
  ).argParser(offer);
