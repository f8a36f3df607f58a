import { useLayoutEffect, useState } from "preact/hooks";

/** A value that the whole page shares. */
export class Store<T> {
  #value: T;
  readonly #listeners = new Set<() => void>();

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }

  set(value: T): void {
    if (value === this.#value) return;
    this.#value = value;
    for (const listener of [...this.#listeners]) listener();
  }

  /** Returns the way to stop. */
  listen(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** A hook: the value, and a new render whenever it changes. */
  use(): T {
    const [, render] = useState({});
    const value = this.#value;
    useLayoutEffect(() => {
      // Another part's effect may have changed it since this one was drawn.
      if (this.#value !== value) render({});
      return this.listen(() => render({}));
    }, []);
    return value;
  }
}
