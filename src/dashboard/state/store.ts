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
    this.#value = value;
    for (const listener of [...this.#listeners]) listener();
  }

  /** A hook: the value, and a new render whenever it changes. */
  use(): T {
    const [, render] = useState({});
    useLayoutEffect(() => {
      const listener = (): void => render({});
      this.#listeners.add(listener);
      return () => void this.#listeners.delete(listener);
    }, []);
    return this.#value;
  }
}
