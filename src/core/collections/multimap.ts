const NONE: ReadonlySet<never> = new Set();

/** The value of a key, which is made if there is none. */
export function entryOf<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  make: () => Value,
): Value {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = make()));
  return value;
}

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
