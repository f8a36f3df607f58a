import type { PackedChunk } from "./pack.ts";

export interface Location extends PackedChunk {
  pack: string;
  /** An older copy, in another pack. */
  other: Location | undefined;
}

/** Where each chunk lies in a set of packs. */
export class ChunkIndex {
  readonly packs = new Map<string, Location[]>();
  readonly #newest = new Map<string, Location>();

  find(hash: string): Location | undefined {
    return this.#newest.get(hash);
  }

  add(pack: string, chunks: PackedChunk[]): void {
    if (this.packs.has(pack)) return;
    const locations = chunks.map(({ hash, size, offset }) => {
      const location = { hash, size, offset, pack, other: this.#newest.get(hash) };
      this.#newest.set(hash, location);
      return location;
    });
    this.packs.set(pack, locations);
  }

  remove(pack: string): void {
    for (const gone of this.packs.get(pack) ?? []) {
      let newer = this.#newest.get(gone.hash)!;
      if (newer !== gone) {
        while (newer.other !== gone) newer = newer.other!;
        newer.other = gone.other;
      } else if (gone.other) this.#newest.set(gone.hash, gone.other);
      else this.#newest.delete(gone.hash);
    }
    this.packs.delete(pack);
  }
}
