import { expect, test } from "vitest";
import { parseRedisUrl } from "../../src/store/redis-url.ts";

const at = (host, port) => ({ host, port });

test.each([
  ["redis://cache", { kind: "single", hosts: [at("cache", 6379)], options: { db: 0 }, tls: undefined }],
  [" REDIS://cache:7000/3\n", { hosts: [at("cache", 7000)], options: { db: 3 } }],
  ["cache:7000", { kind: "single", hosts: [at("cache", 7000)] }],
  ["redis://[::1]:7000/", { hosts: [at("::1", 7000)] }],
  ["rediss://ann:p%40ss@cache", { options: { username: "ann", password: "p@ss" }, tls: {} }],
  ["redis://:a/b@c?d:e@cache", { hosts: [at("cache", 6379)], options: { password: "a/b@c?d:e" } }],
  ["/run/redis.sock", { kind: "single", options: { path: "/run/redis.sock" } }],
  ["unix://:pw@/run/redis.sock?db=2", { options: { path: "/run/redis.sock", password: "pw", db: 2 } }],
  [
    "redis+sentinel://:pw@a, b:5000/Main/1?sentinelPassword=s+p",
    {
      kind: "sentinel",
      hosts: [at("a", 26379), at("b", 5000)],
      options: { name: "Main", db: 1, password: "pw", sentinelPassword: "s+p" },
    },
  ],
  ["rediss+cluster://a,b:7001", { kind: "cluster", hosts: [at("a", 6379), at("b", 7001)], tls: {} }],
  [
    "rediss://cache?tlscert=/a.pem&tlsKey=/b.pem&TLSServerName=redis.internal",
    { tls: { tlsCert: "/a.pem", tlsKey: "/b.pem", tlsServerName: "redis.internal" } },
  ],
])("reads %j", (url, expected) => {
  expect(parseRedisUrl(url)).toMatchObject(expected);
});

test.each([
  "redis://user:hunter2@cache",
  "redis://:hunter2@x@cache/1",
  "redis+sentinel://cache/main?sentinelPassword=hunter2",
  "redis+cluster://:hunter2@cache,other",
])("the label of %s has no password", (url) => {
  expect(parseRedisUrl(url).label).toMatch(/^[a-z+]+:\/\/cache[^@?]*$/);
});

test.each([
  ["http://:hunter2@cache", "unknown scheme"],
  ["redis://user:hunter2", "NAME:PORT"],
  ["redis://:hunter2@cache:70000", "NAME:PORT"],
  ["redis://:hunter2%@cache", "%25"],
  ["redis://:hunter2@a,b", "several hosts"],
  ["redis://cache/hunter2", "database"],
  ["redis://cache?password=hunter2", "no ?parameters"],
  ["redis://hunter2@cache", ":PASSWORD@"],
  ["redis+sentinel://:hunter2@a,b", "primary's name"],
  ["redis+sentinel://a:26379/main?sentinelPassword=x@hunter2", "%40"],
  ["redis+cluster://:hunter2@a/1", "only one"],
  ["redis://:hunter2@a?tlsCa=/ca.pem", "start with rediss"],
  ["rediss://:hunter2@a?tlsCert=/a.pem", "both tlsCert and tlsKey"],
  ["rediss://:hunter2@a?tlsCa=/home/ann@corp/ca.pem", "%40"],
])("refuses %s without quoting it", (url, advice) => {
  expect(() => parseRedisUrl(url)).toThrow(advice);
  expect(() => parseRedisUrl(url)).not.toThrow("hunter2");
});
