// Redis's data, with the commands that Muster sends. A test holds it to a real Redis.
import type { Command } from "../../../src/store/link.ts";

type Hash = Map<string, string>;
type Sorted = Map<string, number>;
type Entry = [id: string, fields: string[]];

const READS =
  /^(HMGET|HGETALL|HLEN|HSCAN|SMEMBERS|SCARD|SMISMEMBER|ZCARD|ZRANGE|ZRANGEBYSCORE|LLEN|LRANGE|X.*RANGE)$/;

const MOST_ARGUMENTS = 7990;

export const isRead = ([name]: Command) => READS.test(name as string);

const slice = <T>(items: T[], from: string, to: string) =>
  items.slice(Number(from), Number(to) + 1 || undefined);
const bound = (text: string) => (text[0] === "-" ? -Infinity : text[0] === "+" ? Infinity : parseFloat(text));
const count = (items: string[], test: (item: string) => boolean) => items.filter(test).length;

export class Keyspace {
  readonly keys = new Map<string, unknown>();

  private at<Value>(key: string, Type: new () => Value): Value {
    if (!this.keys.has(key)) this.keys.set(key, new Type());
    return this.keys.get(key) as Value;
  }

  bytes(key: string) {
    return (this.keys.get(key) as Buffer | undefined) ?? Buffer.alloc(0);
  }

  run(command: Command): unknown {
    const [name, key, ...args] = command as [string, string, ...string[]];
    if (command.length > MOST_ARGUMENTS)
      throw new Error(`A script cannot unpack the arguments of this ${name}.`);
    const reply = this.reply(name, key, args);
    const value = this.keys.get(key) as { size?: number; length?: number } | undefined;
    if ((value?.size ?? value?.length) === 0) this.keys.delete(key);
    return reply;
  }

  ranked(key: string) {
    return [...this.at<Sorted>(key, Map)].sort(
      (left, right) => left[1] - right[1] || (left[0] < right[0] ? -1 : 1),
    );
  }

  private entries(key: string, from: string, to: string) {
    return this.at<Entry[]>(key, Array).filter(
      ([id]) => parseInt(id) >= bound(from) && parseInt(id) <= bound(to),
    );
  }

  private reply(name: string, key: string, args: string[]): unknown {
    const [first, second] = args as [string, string];
    const hash = () => this.at<Hash>(key, Map);
    const set = () => this.at<Set<string>>(key, Set);
    const list = () => this.at<string[]>(key, Array);
    switch (name) {
      case "HSET":
        for (let at = 0; at < args.length; at += 2) hash().set(args[at]!, args[at + 1]!);
        return;
      case "ZADD":
        for (let at = 0; at < args.length; at += 2)
          this.at<Sorted>(key, Map).set(args[at + 1]!, Number(args[at]));
        return;
      case "HDEL":
      case "ZREM":
      case "SREM":
        return count(args, (member) => hash().delete(member));
      case "HLEN":
      case "ZCARD":
      case "SCARD":
        return hash().size;
      case "HMGET": {
        const fields = hash();
        return args.map((field) => fields.get(field) ?? null);
      }
      case "HGETALL":
        return [...hash()].flat();
      case "HSCAN": {
        // Backwards, since nothing may count on the order.
        const end = Number(first) + Number(args[2]);
        return [
          end < hash().size ? String(end) : "0",
          [...hash()].reverse().slice(Number(first), end).flat(),
        ];
      }
      case "SADD":
        return count(args, (member) => set().size < set().add(member).size);
      case "SMEMBERS":
        return [...set()];
      case "SMISMEMBER":
        return args.map((member) => Number(set().has(member)));
      case "ZRANGE":
        return slice(this.ranked(key), first, second).map(([member]) => member);
      case "ZRANGEBYSCORE":
        return this.ranked(key)
          .flatMap(([member, score]) => (score >= bound(first) && score <= bound(second) ? member : []))
          .slice(Number(args[3]), Number(args[3]) + Number(args[4]));
      case "RPUSH":
        return list().push(...args);
      case "LLEN":
        return list().length;
      case "LRANGE":
        return slice(list(), first, second);
      case "LTRIM":
        return void this.keys.set(key, slice(list(), first, second));
      case "XADD": {
        const [, oldest, id, ...fields] = args as [string, string, string];
        if (this.entries(key, id, "+").length > 0)
          throw new Error(`${key} already has an entry from ${id} on.`);
        return void this.keys.set(key, [...this.entries(key, oldest, "+"), [id, fields]]);
      }
      case "XRANGE":
        return this.entries(key, first, second).slice(0, Number(args[3] ?? Infinity));
      case "XREVRANGE":
        return this.entries(key, second, first)
          .reverse()
          .slice(0, Number(args[3] ?? Infinity));
      case "SETRANGE": {
        const [old, added] = [this.bytes(key), Buffer.from(second)];
        const whole = Buffer.concat([old], Math.max(old.length, Number(first) + added.length));
        return void this.keys.set(key, whole.fill(added, Number(first), Number(first) + added.length));
      }
      case "UNLINK":
        return count([key, ...args], (each) => this.keys.delete(each));
      default:
        throw new Error(`The simulated Redis has no command ${name}.`);
    }
  }
}
