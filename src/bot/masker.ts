const MASK = Buffer.from("***");
/** Masking a shorter value, such as `true`, would riddle the output and give the value away. */
const SHORTEST = 6;
/** The most bytes that the search jumps at once, which a byte can count. */
const WIDEST_WINDOW = 255;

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

const pairAt = (bytes: Uint8Array, at: number): number => (bytes[at]! << 8) | bytes[at + 1]!;

/** How many bytes of `secret` stand in `data` from `start` on. */
function agreeing(secret: Uint8Array, data: Uint8Array, start: number): number {
  const most = Math.min(secret.length, data.length - start);
  let count = 0;
  while (count < most && secret[count] === data[start + count]) count++;
  return count;
}

/** Finds any number of values in one pass that skips most bytes, by Wu and Manber's method. */
export class Secrets {
  /** By first byte, the longest first. */
  readonly #startingWith: Uint8Array[][] = Array.from({ length: 256 }, () => []);
  /** By the last two bytes of the window, how far it can move without passing a secret's start. */
  readonly #jumps = new Uint8Array(2 ** 16);
  readonly #window: number;
  readonly #longest: number;

  constructor(values: string[]) {
    const secrets = Array.from(new Set(values.flatMap(spellingsOf)), (text) => Buffer.from(text));
    secrets.sort((left, right) => right.length - left.length);
    this.#longest = secrets[0]?.length ?? 0;
    this.#window = Math.min(secrets.at(-1)?.length ?? Infinity, WIDEST_WINDOW);
    this.#jumps.fill(this.#window - 1);
    for (const secret of secrets) this.#startingWith[secret[0]!]!.push(secret);
    for (let at = 0; at + 2 <= this.#window; at++)
      for (const secret of secrets) this.#jumps[pairAt(secret, at)] = this.#window - 2 - at;
  }

  /** Calls `found` for the longest secret at each start before `before`, in order. */
  find(data: Uint8Array, before: number, found: (start: number, end: number) => void): void {
    const jumps = this.#jumps;
    const lastPair = this.#window - 2;
    const end = Math.min(before, data.length - this.#window + 1);
    for (let start = 0; start < end;) {
      const jump = jumps[pairAt(data, start + lastPair)]!;
      if (jump === 0) {
        const secret = this.#startingWith[data[start]!]!.find(
          (it) => agreeing(it, data, start) === it.length,
        );
        if (secret) found(start, start + secret.length);
      }
      start += jump || 1;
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
