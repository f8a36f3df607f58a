const NONE: ReadonlySet<never> = new Set();

/** Sets by key, each in order of insertion. An empty one is dropped. */
export class MultiMap<Key, Value> extends Map<Key, Set<Value>> {
  of(key: Key): ReadonlySet<Value> {
    return this.get(key) ?? NONE;
  }

  add(key: Key, value: Value): void {
    const values = this.get(key);
    if (values) values.add(value);
    else this.set(key, new Set([value]));
  }

  remove(key: Key, value: Value): void {
    const values = this.get(key);
    if (values?.delete(value) && values.size === 0) this.delete(key);
  }
}
