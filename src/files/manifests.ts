import { LRUCache } from "lru-cache";
import { BadTree, chunksOf, type Entry, isFile, showPath } from "../tree/entry.ts";
import { checkTotals, decodePage, decodeRoot, type Root } from "../tree/manifest.ts";
import { Pace } from "../tree/pace.ts";
import { bytesIn, type Chunk, inPacks } from "../tree/pack.ts";
import type { PoolPacks } from "./pool-packs.ts";

const MIB = 2 ** 20;
/** Of one manifest's pages together. The most files that a task may have take about 30 MiB. */
const MANIFEST_BYTES = 64 * MIB;

export interface StoredManifest {
  /** The root and its pages, as far as they are known. */
  parts: string[];
  /** Those of them that the pool lacks. */
  missingParts: string[];
  pages: Map<string, Entry[]>;
}

/** Reads manifests from a pool's packs. What a hash decodes to never changes, so that is cached. */
export class Manifests {
  readonly #roots = new LRUCache<string, Root>({ maxSize: 8 * MIB });
  readonly #pages = new LRUCache<string, Entry[]>({ maxSize: 32 * MIB });

  async root(packs: PoolPacks, manifest: string): Promise<Root | undefined> {
    return (await this.#decode(packs, [manifest], this.#roots, decodeRoot)).get(manifest);
  }

  /** Those of the pages that the pool has. */
  pages(packs: PoolPacks, hashes: string[]): Promise<Map<string, Entry[]>> {
    return this.#decode(packs, hashes, this.#pages, decodePage);
  }

  /** As much of a manifest as the pool has. */
  async read(packs: PoolPacks, manifest: string): Promise<StoredManifest> {
    const root = await this.root(packs, manifest);
    if (!root) return { parts: [manifest], missingParts: [manifest], pages: new Map() };
    const found = await this.pages(packs, root.pages);
    const missingParts = root.pages.filter((hash) => !found.has(hash));
    const pages = new Map(root.pages.flatMap((hash) => (found.has(hash) ? [[hash, found.get(hash)!]] : [])));
    if (missingParts.length === 0) {
      const entries = [...pages.values()].flat();
      checkTotals(root, entries.length, bytesIn(entries.filter(isFile)));
    }
    return { parts: [manifest, ...root.pages], missingParts, pages };
  }

  async #decode<Part extends object>(
    packs: PoolPacks,
    hashes: string[],
    cache: LRUCache<string, Part>,
    decode: (bytes: Buffer) => Part,
  ): Promise<Map<string, Part>> {
    // Asked first, so that the cache never tells one pool of another's files.
    const stored = hashes.flatMap((hash) => packs.index.find(hash) ?? []);
    if (bytesIn(stored) > MANIFEST_BYTES)
      throw new BadTree(`The list of the files is over the limit of ${MANIFEST_BYTES / MIB} MiB.`);
    const parts = new Map<string, Part>();
    for (const { hash } of stored) if (cache.has(hash)) parts.set(hash, cache.get(hash)!);
    const pace = new Pace();
    for (const batch of inPacks(stored.filter(({ hash }) => !parts.has(hash)))) {
      const read = new Map<string, Buffer>();
      await packs.read(
        batch.map(({ hash }) => hash),
        true,
        (hash, bytes) => read.set(hash, Buffer.from(bytes)),
      );
      // The collector must not take a part that it could not read for one that names nothing.
      if (batch.some(({ hash }) => !read.has(hash) && packs.index.find(hash)))
        throw new Error("a pack that it lists cannot be read");
      for (const [hash, bytes] of read) {
        if (pace.isDue) await pace.rest();
        parts.set(hash, decode(bytes));
        cache.set(hash, parts.get(hash), { size: bytes.length });
      }
    }
    return parts;
  }
}

/** The chunks of a manifest's files that the pool lacks, each once. */
export async function missingContent({ index }: PoolPacks, { pages }: StoredManifest): Promise<Chunk[]> {
  const missing = new Map<string, Chunk>();
  const pace = new Pace();
  for (const page of pages.values()) {
    if (pace.isDue) await pace.rest();
    for (const file of page.filter(isFile)) {
      for (const chunk of chunksOf(file)) {
        const stored = index.find(chunk.hash);
        if (!stored) missing.set(chunk.hash, chunk);
        else if (stored.size !== chunk.size)
          throw new BadTree(`${showPath(file.path)} is not of its stated size.`);
      }
    }
  }
  return [...missing.values()];
}

export const hashesIn = (page: Entry[]): string[] =>
  page.flatMap((entry) => (isFile(entry) ? entry.chunks : []));
