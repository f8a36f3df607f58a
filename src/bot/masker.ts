const MASK = Buffer.from("***");
/** Masking a shorter value, such as `true`, would riddle the output and give the value away. */
const SHORTEST = 6;
const SAMPLE_BYTES = 4;
const LONGEST_STRIDE = 64;

/** The values of the variables whose names say that they are secret. */
export const secretValues = (env: Record<string, string | undefined>): string[] =>
  Object.entries(env).flatMap(([name, value]) =>
    value && /(TOKEN|SECRET|PASSWORD|KEY)$/i.test(name) ? [value] : [],
  );

/** Whole and line by line, since a filter may prefix each line; and as `set -x` and JSON quote it. */
function spellingsOf(value: string): string[] {
  return [value, ...value.split(/[\r\n]+/)]
    .map((text) => text.trim())
    .filter((text) => text.length >= SHORTEST)
    .flatMap((text) => [text, text.replaceAll("'", "'\\''"), JSON.stringify(text).slice(1, -1)]);
}

const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
/** Four bytes, hashed to 16 bits. */
const sampleAt = (view: DataView, at: number): number =>
  Math.imul(view.getInt32(at, true), 0x9e3779b1) >>> 16;

/** How many bytes of `secret` stand in `data` from `start` on. */
function agreeing(secret: Uint8Array, data: Uint8Array, start: number): number {
  const most = Math.min(secret.length, data.length - start);
  let count = 0;
  while (count < most && secret[count] === data[start + count]) count++;
  return count;
}

/**
 * Finds any number of values in one pass. It samples the data at a stride short enough to hit every
 * secret, and looks closer only where a sample could be part of one.
 */
export class Secrets {
  /** By first byte, the longest first. */
  readonly #startingWith: Uint8Array[][] = Array.from({ length: 256 }, () => []);
  readonly #suspectSamples = new Uint8Array(2 ** 16);
  readonly #stride: number;
  readonly #longest: number;

  constructor(values: string[]) {
    const secrets = Array.from(new Set(values.flatMap(spellingsOf)), (text) => Buffer.from(text));
    secrets.sort((left, right) => right.length - left.length);
    this.#longest = secrets[0]?.length ?? 0;
    this.#stride = Math.min((secrets.at(-1)?.length ?? Infinity) - SAMPLE_BYTES + 1, LONGEST_STRIDE);
    for (const secret of secrets) {
      this.#startingWith[secret[0]!]!.push(secret);
      const view = viewOf(secret);
      for (let at = 0; at < this.#stride; at++) this.#suspectSamples[sampleAt(view, at)] = 1;
    }
  }

  /** Calls `found` for the longest secret at each start before `before`, in order. */
  find(data: Uint8Array, before: number, found: (start: number, end: number) => void): void {
    const view = viewOf(data);
    const suspect = this.#suspectSamples;
    const stride = this.#stride;
    const last = data.length - SAMPLE_BYTES;
    for (let at = stride - 1; at <= last; at += stride) {
      if (suspect[sampleAt(view, at)] === 0) continue;
      for (let start = at - stride + 1; start <= at && start < before; start++) {
        const length = this.#lengthAt(data, start);
        if (length > 0) found(start, start + length);
      }
    }
  }

  /** Where the data's end may be the start of a secret; its length if nowhere. */
  unfinishedFrom(data: Uint8Array): number {
    for (let start = Math.max(data.length - this.#longest + 1, 0); start < data.length; start++) {
      const left = data.length - start;
      for (const secret of this.#startingWith[data[start]!]!)
        if (secret.length > left && agreeing(secret, data, start) === left) return start;
    }
    return data.length;
  }

  mask(text: string): string {
    const pieces: Uint8Array[] = [];
    const masker = new Masker(this, (bytes) => pieces.push(bytes));
    masker.write(text);
    masker.end();
    return Buffer.concat(pieces).toString();
  }

  #lengthAt(data: Uint8Array, start: number): number {
    for (const secret of this.#startingWith[data[start]!]!)
      if (agreeing(secret, data, start) === secret.length) return secret.length;
    return 0;
  }
}

/** Passes output on with its secrets masked. It holds back only an end that may grow into one. */
export class Masker {
  readonly #secrets: Secrets;
  readonly #pass: (bytes: Uint8Array) => void;
  #held: Uint8Array = new Uint8Array();
  /** How many of the held bytes belong to a secret whose mask has gone out. Secrets may overlap. */
  #covered = 0;

  /** `pass` must copy what it keeps. */
  constructor(secrets: Secrets, pass: (bytes: Uint8Array) => void) {
    this.#secrets = secrets;
    this.#pass = pass;
  }

  write = (output: Uint8Array | string): void => {
    const bytes = typeof output === "string" ? Buffer.from(output) : output;
    const data = this.#held.length > 0 ? Buffer.concat([this.#held, bytes]) : bytes;
    this.#passOn(data, this.#secrets.unfinishedFrom(data));
  };

  end(): void {
    this.#passOn(this.#held, this.#held.length);
  }

  #passOn(data: Uint8Array, holdFrom: number): void {
    let done = this.#covered;
    this.#secrets.find(data, holdFrom, (start, end) => {
      if (start > done) this.#pass(data.subarray(done, start));
      if (start >= done) this.#pass(MASK);
      done = Math.max(done, end);
    });
    if (holdFrom > done) this.#pass(data.subarray(done, holdFrom));
    this.#held = new Uint8Array(data.subarray(holdFrom));
    this.#covered = Math.max(done - holdFrom, 0);
  }
}
