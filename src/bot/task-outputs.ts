import { showPath } from "../tree/entry.ts";
import { Globs } from "../tree/globs.ts";
import { listOutputs } from "../tree/list-outputs.ts";
import { Listing } from "../tree/listing.ts";
import type { Transfer } from "../tree/transfer.ts";
import { uploadTree } from "../tree/upload.ts";
import type { WholeLog } from "./whole-log.ts";

const LOG_NAME = "muster-output.log";
const STRAY_LINKS_NAMED = 10;

export interface OutputSetting extends Transfer {
  log: WholeLog;
  /** Adds a line of Muster's own to the task's output. */
  tell(text: string): void;
}

async function listWanted(outputs: string[], directory: string, setting: OutputSetting): Promise<Listing> {
  const globs = new Globs(outputs);
  const listing = await listOutputs(directory, globs, setting.signal);
  for (const path of listing.strayLinks.slice(0, STRAY_LINKS_NAMED))
    setting.tell(`The link ${showPath(path)} leads out of the task's directory, so it was not kept.`);
  const found = [...listing.files.keys(), ...listing.others.keys(), ...listing.strayLinks];
  for (const glob of globs.unmatchedBy(found)) setting.tell(`No file matches the output ${showPath(glob)}.`);
  return listing;
}

function freeName(listing: Listing): string {
  let name = LOG_NAME;
  for (let count = 2; listing.stat(name); count++) name = LOG_NAME.replace(".", `-${count}.`);
  return name;
}

/** Uploads the outputs, and a log that is too long for the server. Returns their manifest, if there are any. */
export async function keepOutputs(
  outputs: string[] | undefined,
  directory: string,
  setting: OutputSetting,
): Promise<string | undefined> {
  const { log, tell, signal } = setting;
  const listing = outputs ? await listWanted(outputs, directory, setting) : new Listing(directory);
  // Outputs go first and by themselves, since a task must not fail for want of room for its log.
  const isEmpty = listing.files.size + listing.others.size === 0;
  const withoutLog = isEmpty ? undefined : await uploadTree(listing, setting);

  if (log.fault) tell(`The rest of the whole log was not kept: ${log.fault}.`);
  if (!log.asFile(LOG_NAME)) return withoutLog;
  const file = log.asFile(freeName(listing))!;
  listing.addFile(file);
  try {
    return await uploadTree(listing, setting);
  } catch (error) {
    if (!signal?.aborted) tell(`The whole log was not kept. ${(error as Error).message}`);
    return withoutLog;
  }
}
