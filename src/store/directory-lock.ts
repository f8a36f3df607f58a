import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync, symlinkSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export interface DirectoryLock {
  /** A path to the directory that is short enough for the Unix sockets in it. */
  readonly socketDir: string;
  release(): void;
}

/** A socket's whole path must be under 104 bytes on macOS, and 108 on Linux. */
const LONGEST_SOCKET_DIR = 80;
const LOCK_NAME = /^lock-[\da-f]{8}\.sock$/;
const ATTEMPTS = 4;

/** A connection to the socket, or undefined if no process listens on it. */
export async function connectIfListening(path: string): Promise<Socket | undefined> {
  const socket = connect(path).on("error", () => {});
  try {
    await once(socket, "connect");
    return socket.resume();
  } catch (error) {
    const { code = "" } = error as NodeJS.ErrnoException;
    if (["ENOENT", "ECONNREFUSED", "ECONNRESET"].includes(code)) return undefined;
    throw error;
  }
}

function shorten(dir: string): DirectoryLock {
  if (Buffer.byteLength(dir) <= LONGEST_SOCKET_DIR) return { socketDir: dir, release: () => {} };
  const holder = mkdtempSync("/tmp/muster-");
  symlinkSync(dir, join(holder, "data"));
  return { socketDir: join(holder, "data"), release: () => rmSync(holder, { recursive: true, force: true }) };
}

async function hasRival(dir: string, ownName: string): Promise<boolean> {
  for (const name of readdirSync(dir).filter((each) => LOCK_NAME.test(each) && each !== ownName)) {
    const rival = await connectIfListening(join(dir, name));
    rival?.destroy();
    if (rival) return true;
    rmSync(join(dir, name), { force: true });
  }
  return false;
}

/**
 * The lock is a listening socket, which the system frees however its process ends. Each contender
 * listens first and looks for others second, so two can both yield but never both win.
 */
export async function lockDirectory(dir: string): Promise<DirectoryLock> {
  const { socketDir, release: removeShortcut } = shorten(dir);
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const name = `lock-${randomBytes(4).toString("hex")}.sock`;
    const lock = createServer((socket) => socket.destroy()).unref();
    await once(lock.listen(join(socketDir, name)), "listening");
    if (!(await hasRival(socketDir, name))) {
      const release = (): void => {
        lock.close();
        removeShortcut();
      };
      return { socketDir, release };
    }
    lock.close();
    await sleep(randomInt(10, 100));
  }
  removeShortcut();
  throw new Error(`Another Muster server is using ${dir}. Stop it, or choose another --data-dir.`);
}
