export interface StoredObject {
  name: string;
  modifiedMs: number;
}

/** Where packs are kept. A key is names joined by slashes. */
export interface ObjectStore {
  /** For messages. It holds no secret. */
  readonly label: string;
  /** The object appears whole or not at all, and is durable once this resolves. */
  put(key: string, bytes: Buffer): Promise<void>;
  /** Up to `length` bytes. Undefined if there is no such object. */
  get(key: string, start: number, length: number): Promise<Buffer | undefined>;
  /** The objects straight under a folder. */
  list(folder: string): Promise<StoredObject[]>;
  delete(key: string): Promise<void>;
  /** How much more it can take. */
  freeBytes(): Promise<number>;
  close(): void;
}
