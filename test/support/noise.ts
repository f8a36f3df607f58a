import { createCipheriv, createHash } from "node:crypto";

/** The same bytes for the same seed, in which no chunk repeats. */
export function noise(seed: string | number, size: number): Buffer {
  const key = createHash("sha256").update(String(seed)).digest();
  return createCipheriv("aes-256-ctr", key, Buffer.alloc(16)).update(Buffer.alloc(size));
}
