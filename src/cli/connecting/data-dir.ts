import { randomBytes } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";

export interface AdminToken {
  token: string;
  /** Absent when the token comes from MUSTER_ADMIN_TOKEN. */
  file?: string;
}

function readIfPossible(file: string): string | undefined {
  try {
    return readFileSync(file, "utf8").trim() || undefined;
  } catch {
    return undefined;
  }
}

/** The admin token in a data directory, by default this user's, and the address of its server while that runs. */
export function readDataDir(given = process.env.MUSTER_DATA_DIR): { url?: string; token?: string } {
  const dataDir = (given || "~/.muster").replace(/^~(?=\/|$)/, homedir());
  return { url: readIfPossible(join(dataDir, "url")), token: readIfPossible(join(dataDir, "token")) };
}

/** The address and admin token of the server that uses this user's data directory. */
export function findLocalServer(): { url?: string; token?: string } {
  const { url, token } = readDataDir();
  return { url, token: process.env.MUSTER_ADMIN_TOKEN?.trim() || token };
}

/** Linking a finished file into place gives servers that start together the same, whole token. */
function createTokenFile(file: string): void {
  const draft = `${file}.${randomBytes(4).toString("hex")}`;
  writeFileSync(draft, `${randomBytes(32).toString("hex")}\n`, { mode: 0o600, flush: true });
  try {
    linkSync(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  } finally {
    rmSync(draft);
  }
}

function checked(token: string, source: string): string {
  if (/^[!-~]+$/.test(token)) return token;
  throw new Error(`${source} must hold one word of ASCII letters, digits or signs: the admin token.`);
}

export function loadAdminToken(dataDir: string): AdminToken {
  const given = process.env.MUSTER_ADMIN_TOKEN?.trim();
  if (given) return { token: checked(given, "MUSTER_ADMIN_TOKEN") };
  const file = resolve(dataDir, "token");
  let token: string;
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    if (!existsSync(file)) createTokenFile(file);
    token = readFileSync(file, "utf8").trim();
  } catch (error) {
    const cause = (error as Error).message;
    throw new Error(`Cannot keep the admin token in ${dataDir} (${cause}). Choose another --data-dir.`, {
      cause: error,
    });
  }
  return { token: checked(token, file), file };
}

/** Leaves the address for findLocalServer, and returns the function that takes it back. */
export function publishAddress(dataDir: string, url: string): () => void {
  const file = join(dataDir, "url");
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    writeFileSync(file, `${url}\n`);
  } catch {
    // A server with its own Redis and token may run on a read-only file system.
  }
  return () => {
    if (readIfPossible(file) === url) rmSync(file, { force: true });
  };
}
