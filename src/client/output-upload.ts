import type { MusterClient } from "./client.ts";
import { OutputBuffer } from "./output-buffer.ts";
import { sleep } from "./retry.ts";

/** Under the 1 MB that nginx accepts by default. */
const UPLOAD_BYTES = 768 * 1024;
/** Spares the store: output that comes faster than this pace would be trimmed there anyway. */
const PAUSE_MS = 50;

/** Sends an attempt's output as it comes. Writing never waits and never takes more memory, even in an outage. */
export class OutputUpload {
  readonly #client: MusterClient;
  readonly #lease: string;
  readonly #signal: AbortSignal;
  readonly #buffer = new OutputBuffer();
  readonly #closing = new AbortController();
  #sent = 0;
  #sending: Promise<void> | undefined;
  #refusal: Error | undefined;

  constructor(client: MusterClient, lease: string, signal: AbortSignal) {
    this.#client = client;
    this.#lease = lease;
    this.#signal = signal;
  }

  write(output: Uint8Array | string): void {
    if (this.#refusal || this.#closing.signal.aborted || output.length === 0) return;
    this.#buffer.write(typeof output === "string" ? new TextEncoder().encode(output) : output);
    this.#sending ??= this.#sendAll();
  }

  /** Sends what is left. Returns the reason if some of it could not be sent. */
  async close(): Promise<Error | undefined> {
    this.#closing.abort();
    await this.#sending;
    return this.#refusal;
  }

  async #sendAll(): Promise<void> {
    try {
      while (this.#sent < this.#buffer.length) {
        const { offset, bytes } = this.#buffer.read(this.#sent, UPLOAD_BYTES);
        const place = { offset, skip: offset > this.#sent || undefined };
        await this.#client.appendOutput(this.#lease, bytes, place, {
          signal: this.#signal,
          retrySecs: Infinity,
        });
        this.#sent = offset + bytes.length;
        await sleep(PAUSE_MS, this.#closing.signal);
      }
    } catch (error) {
      this.#refusal = error as Error;
    }
    this.#sending = undefined;
  }
}
