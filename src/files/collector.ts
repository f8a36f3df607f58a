// Frees the chunks that no task names. An upload first holds its manifest in the catalog and only then asks
// what is stored, and packs are retired only if nothing has been held since their chunks were found
// unused. So either the collector sees the hold, or the upload sees that the chunk is gone and sends it.
import pMap from "p-map";
import type { Survey } from "../store/file-catalog.ts";
import type { Location } from "../tree/chunk-index.ts";
import { BadTree } from "../tree/entry.ts";
import { Pace } from "../tree/pace.ts";
import { hashesIn, type Manifests } from "./manifests.ts";
import { PACK_NAME, type PoolPacks, READS_AT_ONCE } from "./pool-packs.ts";

/** Bounds the room that copies take before the packs that they replace are deleted. */
const PACKS_PER_STEP = 32;
const TRIES_PER_STEP = 50;

export interface CollectorSetting {
  manifests: Manifests;
  namedManifests(pool: string): Promise<Iterable<string>>;
  holdMs: number;
  signal: AbortSignal;
}

function unlessBad(error: unknown): undefined {
  if (!(error instanceof BadTree)) throw error;
}

/** One pass over one pool. */
export class Collection {
  readonly #packs: PoolPacks;
  readonly #setting: CollectorSetting;
  readonly #pace: Pace;
  readonly #used = new Set<string>();
  /** Roots and pages all of whose chunks are in `#used`. One hash could be both. */
  readonly #markedRoots = new Set<string>();
  readonly #markedPages = new Set<string>();
  #survey!: Survey;

  constructor(packs: PoolPacks, setting: CollectorSetting) {
    this.#packs = packs;
    this.#setting = setting;
    this.#pace = new Pace(setting.signal);
  }

  async run(): Promise<void> {
    const { pool, storage } = this.#packs;
    await this.#reconcile();
    // Holds come first: a task that is submitted after the next read has been held since before this one.
    this.#survey = await storage.catalog.survey(pool, this.#setting.holdMs);
    await this.#mark([...this.#survey.held, ...(await this.#setting.namedManifests(pool))]);
    let wasteful = await this.#wastefulPacks();
    if (wasteful.length > 0) {
      // A retry names the files of an older task, which may have been erased just before the first read.
      await this.#mark([...(await this.#setting.namedManifests(pool))]);
      wasteful = await this.#wastefulPacks();
    }
    while (wasteful.length > 0) if (!(await this.#replace(wasteful.splice(0, PACKS_PER_STEP)))) return;
    await storage.catalog.tidy(pool);
  }

  /** Makes the catalog and the store agree, after a crash or a restore of either. */
  async #reconcile(): Promise<void> {
    const { pool, folder, index, storage } = this.#packs;
    const survey = await storage.catalog.survey(pool, this.#setting.holdMs);
    await this.#delete(survey.retired);
    // A newer object may belong to an upload that is under way.
    const settledMs = Date.now() - 6 * this.#setting.holdMs;
    for (const [name, modifiedMs] of await this.#packs.dropLost()) {
      if (index.packs.has(name) || modifiedMs > settledMs) continue;
      if (PACK_NAME.test(name)) await storage.catalog.add(pool, name, survey);
      else if (name.endsWith(".draft")) await storage.objects.delete(`${folder}/${name}`);
    }
  }

  async #mark(hashes: string[]): Promise<void> {
    const { manifests } = this.#setting;
    const unmarked = [...new Set(hashes)].filter((hash) => !this.#markedRoots.has(hash));
    if (unmarked.length > 0 || this.#used.size === 0) await this.#packs.sync();
    const markOne = async (manifest: string): Promise<void> => {
      this.#used.add(manifest);
      const root = await manifests.root(this.#packs, manifest).catch(unlessBad);
      const wanted = root?.pages.filter((hash) => !this.#markedPages.has(hash)) ?? [];
      for (const hash of wanted) this.#used.add(hash);
      for (const [hash, page] of (await manifests.pages(this.#packs, wanted).catch(unlessBad)) ?? []) {
        for (const chunk of hashesIn(page)) this.#used.add(chunk);
        this.#markedPages.add(hash);
        if (this.#pace.isDue) await this.#pace.rest();
      }
      if (root?.pages.every((hash) => this.#markedPages.has(hash))) this.#markedRoots.add(manifest);
      if (this.#pace.isDue) await this.#pace.rest();
    };
    await pMap(unmarked, markOne, { concurrency: READS_AT_ONCE });
  }

  /** Of several copies of a chunk, one is needed. */
  #neededIn(pack: string): Location[] {
    const { index } = this.#packs;
    return (index.packs.get(pack) ?? []).filter(
      (it) => this.#used.has(it.hash) && index.find(it.hash) === it,
    );
  }

  /** Those with the least to copy come first, since they free room without taking any. */
  async #wastefulPacks(): Promise<string[]> {
    const neededCounts = new Map<string, number>();
    for (const [pack, locations] of this.#packs.index.packs) {
      const needed = this.#neededIn(pack).length;
      if (needed < locations.length) neededCounts.set(pack, needed);
      if (this.#pace.isDue) await this.#pace.rest();
    }
    return [...neededCounts].sort((left, right) => left[1] - right[1]).map(([pack]) => pack);
  }

  /** Those of the packs whose chunks in use all have a copy outside them. */
  #dispensable(packs: string[]): string[] {
    const { index } = this.#packs;
    const isSafe = ({ hash }: Location): boolean => {
      let copy = this.#used.has(hash) ? index.find(hash) : undefined;
      if (!copy) return true;
      while (copy && packs.includes(copy.pack)) copy = copy.other;
      return copy !== undefined;
    };
    return packs.filter((pack) => index.packs.get(pack)?.every(isSafe));
  }

  /** False if the rest has to wait for the next pass. */
  async #replace(packs: string[]): Promise<boolean> {
    const { pool, storage } = this.#packs;
    for (const pack of packs) {
      this.#setting.signal.throwIfAborted();
      const needed = this.#neededIn(pack);
      if (needed.length > 0) await this.#packs.copy(needed);
    }
    for (let tries = 0; tries < TRIES_PER_STEP; tries++) {
      const dispensable = this.#dispensable(packs);
      const survey = await storage.catalog.retire(pool, dispensable, this.#survey);
      if (!survey) return false;
      this.#survey = survey;
      if (survey.held.length === 0) {
        await this.#packs.sync();
        await this.#delete(dispensable);
        return true;
      }
      await this.#mark(survey.held);
    }
    return false;
  }

  async #delete(retired: string[]): Promise<void> {
    const { pool, folder, storage } = this.#packs;
    const deleteOne = async (pack: string): Promise<void> => {
      await storage.objects.delete(`${folder}/${pack}`);
      await storage.catalog.forget(pool, pack);
    };
    await pMap(retired, deleteOne, { concurrency: READS_AT_ONCE });
  }
}
