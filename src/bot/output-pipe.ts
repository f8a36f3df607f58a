import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { constants, openSync, readSync, unlinkSync } from "node:fs";
import { Socket, type SocketConstructorOpts } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";

const READ_BYTES = 64 * 1024;
/** Enough to empty the largest pipe, yet an end to reading should a writer have survived. */
const LAST_READS = 16;

/** How long the pipe can stay non-blocking when nothing is printed. */
const RESTORE_EVERY_MS = 20;

/** By then the result is on its way. */
const SPARE_AFTER_MS = 25;

interface PipeEnds {
  readEnd: number;
  writeEnd: number;
}

export interface OutputPipe {
  /** For the command's standard output and standard error. */
  writeEnd: number;
  /** Hands over what is still in the pipe, without waiting for those who hold it open. */
  close(): void;
}

function makePipe(directory: string): PipeEnds {
  const path = join(directory, `muster-pipe-${randomUUID()}`);
  execFileSync("mkfifo", ["-m", "600", path], { stdio: "pipe" });
  try {
    const readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
    return { readEnd, writeEnd: openSync(path, constants.O_WRONLY) };
  } finally {
    unlinkSync(path);
  }
}

/**
 * A Node program makes its output non-blocking, and so everybody's that shares the pipe: `cat` then fails
 * with EAGAIN. Node can switch that back only through a socket's handle.
 */
function holdWriteEnd(writeEnd: number): { restoreBlocking(): void; close(): void } {
  const socket = new Socket({ fd: writeEnd, readable: false });
  const { _handle: handle } = socket as unknown as { _handle: { setBlocking(blocking: boolean): void } };
  const restoreBlocking = (): void => handle.setBlocking(true);
  const timer = setInterval(restoreBlocking, RESTORE_EVERY_MS);
  restoreBlocking();
  return { restoreBlocking, close: () => (clearInterval(timer), void socket.destroy()) };
}

let spare: PipeEnds | undefined;

/** Making a pipe takes longer than running a short command, so an idle bot keeps one ready. */
function prepareSpare(): void {
  try {
    spare ??= makePipe(tmpdir());
  } catch {
    // The next task makes its own.
  }
}

/**
 * One real pipe for both streams. Node would give each a socket of its own, which mixes up the order of
 * their lines and makes `> /dev/stderr` fail. `onBytes` must copy what it keeps: the buffer is reused.
 */
export function openOutputPipe(directory: string, onBytes: (bytes: Uint8Array) => void): OutputPipe {
  const { readEnd, writeEnd } = spare ?? makePipe(directory);
  spare = undefined;

  const buffer = Buffer.allocUnsafe(READ_BYTES);
  const writer = holdWriteEnd(writeEnd);
  function deliver(length: number): void {
    writer.restoreBlocking();
    onBytes(buffer.subarray(0, length));
  }
  const options = { fd: readEnd, writable: false, onread: { buffer, callback: deliver } };
  const reader = new Socket(options as SocketConstructorOpts).resume();

  function close(): void {
    try {
      for (let reads = 0; reads < LAST_READS; reads++) deliver(readSync(readEnd, buffer));
    } catch {
      // EAGAIN: the pipe is empty.
    }
    reader.destroy();
    writer.close();
    setTimeout(prepareSpare, SPARE_AFTER_MS).unref();
  }
  return { writeEnd, close };
}
