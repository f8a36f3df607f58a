import { execFileSync } from "node:child_process";
import { closeSync, constants, openSync, readSync, unlinkSync } from "node:fs";
import { Socket, type SocketConstructorOpts } from "node:net";
import { join } from "node:path";

const READ_BYTES = 64 * 1024;
/** Enough to empty the largest pipe, yet an end to reading should a writer have survived. */
const LAST_READS = 16;

export interface OutputPipe {
  /** For the command's standard output and standard error. */
  writeEnd: number;
  /** Hands over what is still in the pipe, without waiting for those who hold it open. */
  close(): void;
}

/**
 * One real pipe for both streams. Node would give each a socket of its own, which mixes up the order of
 * their lines and makes `> /dev/stderr` fail. `onBytes` must copy what it keeps: the buffer is reused.
 */
export function openOutputPipe(directory: string, onBytes: (bytes: Uint8Array) => void): OutputPipe {
  const path = join(directory, "output");
  execFileSync("mkfifo", ["-m", "600", path]);
  const readEnd = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  const writeEnd = openSync(path, constants.O_WRONLY);
  unlinkSync(path);

  const buffer = Buffer.allocUnsafe(READ_BYTES);
  const deliver = (length: number): void => onBytes(buffer.subarray(0, length));
  const options = { fd: readEnd, writable: false, onread: { buffer, callback: deliver } };
  const reader = new Socket(options as SocketConstructorOpts).resume();

  function close(): void {
    try {
      for (let reads = 0; reads < LAST_READS; reads++) deliver(readSync(readEnd, buffer));
    } catch {
      // EAGAIN: the pipe is empty.
    }
    reader.destroy();
    closeSync(writeEnd);
  }
  return { writeEnd, close };
}
