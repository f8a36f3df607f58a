/** @noSelfInFile */
// What Redis offers a script.

declare const KEYS: string[];
declare const ARGV: string[];

declare namespace redis {
  function call(...args: (string | number)[]): unknown;
}
declare namespace cmsgpack {
  function pack(value: unknown): string;
  function unpack(packed: string): unknown;
}
declare namespace struct {
  function pack(layout: string, ...values: (string | number)[]): string;
  /** After the fields comes the place, counted from 1, of the first byte that was not read. */
  function unpack<Fields extends unknown[]>(
    layout: string,
    packed: string,
    from?: number,
  ): LuaMultiReturn<[...Fields, number]>;
}
declare namespace cjson {
  function decode(text: string): unknown;
}
declare namespace string {
  function byte(text: string): number | undefined;
  function byte(text: string, first: number, last: number): LuaMultiReturn<number[]>;
  function char(...bytes: number[]): string;
  function format(pattern: string, ...values: (string | number)[]): string;
  function match(text: string, pattern: string, from?: number): string | undefined;
  function gmatch(text: string, pattern: string): LuaIterable<string>;
  function find(text: string, part: string, from: number, plain: true): number | undefined;
  /** Counts from 1, includes both ends, and counts from the end when negative. */
  function sub(text: string, first: number, last?: number): string;
}
declare namespace table {
  function concat(parts: string[], separator: string): string;
  function remove<T>(list: T[]): T | undefined;
}

declare function unpack<T>(list: T[], first: number, last: number): LuaMultiReturn<T[]>;
declare function tonumber(text: string | undefined): number | undefined;
declare function tostring(value: unknown): string;
declare function pcall<A, R>(
  run: (argument: A) => R,
  argument: A,
): LuaMultiReturn<[true, R] | [false, unknown]>;
declare function next(table: object): unknown;
