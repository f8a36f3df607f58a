/** The server keeps this much of the start and of the end of an attempt's output, so no more is held here. */
export const HEAD_BYTES = 2 ** 20;
export const TAIL_BYTES = 3 * 2 ** 20;
const SIZE = HEAD_BYTES + TAIL_BYTES;

const positionOf = (offset: number): number =>
  offset < HEAD_BYTES ? offset : HEAD_BYTES + ((offset - HEAD_BYTES) % TAIL_BYTES);

/** Output in a bounded space: its start stays, and its end goes round a ring. */
export class OutputBuffer {
  #bytes = new Uint8Array();
  /** All that was ever written. */
  length = 0;

  write(bytes: Uint8Array): void {
    for (let rest = bytes; rest.length > 0;) {
      const position = positionOf(this.length);
      const piece = rest.subarray(0, SIZE - position);
      this.#growTo(position + piece.length);
      this.#bytes.set(piece, position);
      this.length += piece.length;
      rest = rest.subarray(piece.length);
    }
  }

  /** Copies up to `most` bytes from `wanted` on, or from the first offset after it that is still held. */
  read(wanted: number, most: number): { offset: number; bytes: Uint8Array } {
    const offset = wanted < HEAD_BYTES ? wanted : Math.max(wanted, this.length - TAIL_BYTES);
    const start = positionOf(offset);
    const end = Math.min(start + most, start + this.length - offset, offset < HEAD_BYTES ? HEAD_BYTES : SIZE);
    return { offset, bytes: this.#bytes.slice(start, end) };
  }

  #growTo(size: number): void {
    if (size <= this.#bytes.length) return;
    const larger = new Uint8Array(Math.min(size * 4, SIZE));
    larger.set(this.#bytes);
    this.#bytes = larger;
  }
}
