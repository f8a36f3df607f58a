import { randomBytes } from "node:crypto";
import { Cluster } from "ioredis";
import { Packr } from "msgpackr";
import type { RedisConnection } from "./connection.ts";
import type { Answer, Command, Lead, Link, MemoryUse } from "./link.ts";
import { FORMAT, type PoolKeys } from "./pool/keys.ts";
import { nodeAt, ownerOf } from "./redis-clients.ts";
import { readInfo } from "./redis-safety.ts";
import { CALL, PUBLISH_PARCEL, TAKE_LEAD } from "./scripts.ts";
import { Subscriptions } from "./subscriptions.ts";

/** Plain MessagePack, which is all that Redis reads. One argument costs ioredis far less than thousands. */
const packer = new Packr({ useRecords: false });
/** The place, counted from 1, of the first argument of CALL that is bytes. */
const FIRST_ATTACHMENT = 5;
const LONGEST_MESSAGE = 256 * 1024;

type Script<Reply> = (...args: (string | Uint8Array)[]) => Promise<Reply>;
type Timed<Reply> = [time: [secs: string, micros: string], reply: Reply] | null;

interface Scripts {
  musterTakeLead: Script<Timed<string[]>>;
  musterCall: Script<Timed<unknown[]>>;
  musterCallBuffer: Script<Timed<unknown[]>>;
  musterPublishParcel: Script<number>;
}

function answerOf<Reply>(timed: Timed<Reply>): Answer<Reply> | undefined {
  if (!timed) return undefined;
  const [[secs, micros], reply] = timed;
  return { now: Number(secs) * 1000 + Math.floor(Number(micros) / 1000), reply };
}

export class RedisLink implements Link {
  readonly prefix: string;
  readonly #redis: RedisConnection;
  readonly #subscriptions: Subscriptions;
  /** For each channel, the parcel being fetched. Later messages wait for it. */
  readonly #fetching = new Map<string, Promise<void>>();

  constructor(redis: RedisConnection, prefix: string) {
    this.#redis = redis;
    this.prefix = prefix;
    this.#subscriptions = new Subscriptions(redis.reader);
    redis.client.defineCommand("musterTakeLead", { numberOfKeys: 2, lua: TAKE_LEAD });
    redis.client.defineCommand("musterCall", { numberOfKeys: 2, lua: CALL });
    redis.reader.defineCommand("musterPublishParcel", { numberOfKeys: 2, lua: PUBLISH_PARCEL });
    redis.onReconnect(() => this.#subscriptions.reconnect());
  }

  async look({ header }: PoolKeys): Promise<Lead> {
    const fields = await this.#redis.reader.hmget(
      header,
      "format",
      "lead",
      "beat",
      "liveBots",
      "heapBytes",
      "storeBytes",
      "resting",
    );
    const [format, token, beat, liveBots = 0, heapBytes = 0, storeBytes = 0, resting] = fields.map(
      (field) => field ?? undefined,
    );
    return {
      format: format ? Number(format) : undefined,
      token,
      beat,
      liveBots: Number(liveBots),
      heapBytes: Number(heapBytes),
      storeBytes: Number(storeBytes),
      resting,
    };
  }

  async takeLead(
    { header }: PoolKeys,
    token: string,
    seen: Lead,
  ): Promise<Answer<Record<string, string>> | undefined> {
    const expected = [seen.format, seen.token, seen.beat].map((field) => String(field ?? ""));
    const answer = answerOf(
      await this.#reporting(
        this.#scripts.musterTakeLead(header, `${header}:absent`, token, String(FORMAT), ...expected),
      ),
    );
    if (!answer) return undefined;
    const fields: Record<string, string> = {};
    for (let at = 0; at < answer.reply.length; at += 2) fields[answer.reply[at]!] = answer.reply[at + 1]!;
    return { now: answer.now, reply: fields };
  }

  call(
    { header }: PoolKeys,
    token: string,
    commit: number,
    writes: Command[],
    reads: Command[],
    asBytes = false,
  ): Promise<Answer<unknown[]> | undefined> {
    const attachments: Uint8Array[] = [];
    const packable = writes.map((write) => {
      const bytes = write[3];
      if (typeof bytes !== "object") return write;
      const place = attachments.push(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)) - 1;
      return [...write.slice(0, 3), FIRST_ATTACHMENT + place];
    });
    const packed = packer.pack([packable, reads]);
    const sent = this.#scripts[asBytes ? "musterCallBuffer" : "musterCall"](
      header,
      `${header}:absent`,
      token,
      String(FORMAT),
      String(commit),
      packed,
      ...attachments,
    );
    return this.#reporting(sent).then(answerOf);
  }

  confirm({ header }: PoolKeys): Promise<void> {
    return this.#redis.confirmWrites(header);
  }

  publish(channel: string, message: string): Promise<number> {
    const { reader } = this.#redis;
    if (message.length <= LONGEST_MESSAGE)
      return this.#reporting(reader.spublish(channel, message) as Promise<number>);
    const parcel = `${channel}:${randomBytes(9).toString("base64url")}`;
    return this.#reporting((reader as unknown as Scripts).musterPublishParcel(channel, parcel, message));
  }

  subscribe(channel: string, listener: (message: string) => void): Promise<void> {
    return this.#reporting(
      this.#subscriptions.add(channel, (message) => this.#receive(channel, message, listener)),
    );
  }

  unsubscribe(channel: string): void {
    this.#subscriptions.remove(channel);
  }

  send(name: string, ...args: string[]): Promise<unknown> {
    return this.#reporting(this.#redis.reader.call(name, ...args));
  }

  readBytes(key: string, position: number, length: number): Promise<Buffer> {
    return this.#redis.reader.getrangeBuffer(key, position, position + length - 1);
  }

  nodeOf({ header }: PoolKeys): string {
    const { reader } = this.#redis;
    return reader instanceof Cluster ? (ownerOf(reader, header) ?? "") : "";
  }

  async memory(node: string): Promise<MemoryUse> {
    const { reader } = this.#redis;
    const info = await readInfo(reader instanceof Cluster ? nodeAt(reader, node) : reader, "memory");
    const used = Number(info.used_memory) - Number(info.mem_not_counted_for_evict ?? 0);
    return { used, ceiling: Number(info.maxmemory) || undefined };
  }

  close(): void {
    this.#subscriptions.close();
  }

  get #scripts(): Scripts {
    return this.#redis.client as unknown as Scripts;
  }

  #reporting<Reply>(sent: Promise<Reply>): Promise<Reply> {
    sent.catch((error) => this.#redis.reportError(error));
    return sent;
  }

  /** A parcel that cannot be had is a lost message, which the receiver notices by the gap. */
  #receive(channel: string, message: string, listener: (message: string) => void): void {
    const earlier = this.#fetching.get(channel);
    const isParcel = message.startsWith(channel);
    if (!earlier && !isParcel) return listener(message);
    const text = isParcel ? this.#redis.reader.getdel(message).catch(() => null) : message;
    const delivered = Promise.all([text, earlier]).then(([whole]) => {
      if (this.#fetching.get(channel) === delivered) this.#fetching.delete(channel);
      if (whole !== null) listener(whole);
    });
    this.#fetching.set(channel, delivered);
  }
}
