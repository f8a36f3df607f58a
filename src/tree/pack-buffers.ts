import { FILE_LIMITS } from "../protocol/file-limits.ts";

/** The memory of one transfer. A new buffer for each pack would cost as much as hashing it. */
export class PackBuffers {
  readonly #free: Buffer[] = [];

  /** After a failure the buffer is not lent again, since a socket may still have it. */
  async lend<T>(use: (buffer: Buffer) => Promise<T>): Promise<T> {
    const buffer = this.#free.pop() ?? Buffer.allocUnsafeSlow(FILE_LIMITS.packBytes);
    const result = await use(buffer);
    this.#free.push(buffer);
    return result;
  }
}
