import { onAbort } from "./abort.ts";

export function bearer(token: string): string {
  const header = `Bearer ${token.trim()}`;
  if (/[^ -~]/.test(header)) throw new TypeError("The token has characters that no token has.");
  return header;
}

/** A CI job's Authorization header: got on first use, shared by all calls, and got again once it ends. */
export class JobCredentials {
  readonly #exchange: () => Promise<string>;
  #pending: Promise<string> | undefined;
  #header: string | undefined;

  constructor(exchange: () => Promise<string>) {
    this.#exchange = exchange;
  }

  header(signal?: AbortSignal): string | Promise<string> {
    if (this.#header) return this.#header;
    const pending = (this.#pending ??= this.#exchange()
      .then((token) => (this.#header = bearer(token)))
      .finally(() => (this.#pending = undefined)));
    return new Promise((resolve, reject) => {
      const stopListening = onAbort(signal, () => reject(signal!.reason));
      void pending.then(resolve, reject).then(stopListening);
    });
  }

  forget(header: string): void {
    if (this.#header === header) this.#header = undefined;
  }
}
