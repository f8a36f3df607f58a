import { formatSecs } from "./format.ts";
import { isTerminal, printable, printNotice } from "./terminal.ts";

const REPEAT_IN_LOGS_MS = 60_000;

/**
 * What a command is waiting for, and for how long. A terminal gets one line that is redrawn. A log gets a
 * line when the topic changes, and one a minute otherwise.
 */
export class StatusLine {
  readonly #startedAt = Date.now();
  #logged: { topic: string; at: number } | undefined;
  #redraw: NodeJS.Timeout | undefined;
  #rowsDrawn = 0;

  show(compose: (elapsed: string) => string, topic: string): void {
    const text = (): string => compose(formatSecs(Math.round((Date.now() - this.#startedAt) / 1000)));
    if (isTerminal(process.stderr)) {
      clearInterval(this.#redraw);
      this.#redraw = setInterval(() => this.#draw(text()), 1000).unref();
      this.#draw(text());
    } else if (topic !== this.#logged?.topic || Date.now() - this.#logged.at >= REPEAT_IN_LOGS_MS) {
      this.#logged = { topic, at: Date.now() };
      printNotice(text());
    }
  }

  /** Makes room for other output. */
  clear(): void {
    clearInterval(this.#redraw);
    this.#erase();
  }

  #draw(text: string): void {
    const line = `muster: ${printable(text)}`;
    this.#erase();
    process.stderr.write(line);
    this.#rowsDrawn = Math.ceil(line.length / (process.stderr.columns || 80));
  }

  #erase(): void {
    if (this.#rowsDrawn > 0) process.stderr.write(`\r\x1b[K${"\x1b[A\x1b[K".repeat(this.#rowsDrawn - 1)}`);
    this.#rowsDrawn = 0;
  }
}
