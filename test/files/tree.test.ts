import { readFileSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readCaches, readOutputGlob } from "../../src/protocol/file-names.ts";
import { ChunkIndex } from "../../src/tree/chunk-index.ts";
import { checkShape, type Entry, staysInside } from "../../src/tree/entry.ts";
import { Globs } from "../../src/tree/globs.ts";
import { listInputs } from "../../src/tree/list-inputs.ts";
import { listOutputs } from "../../src/tree/list-outputs.ts";
import type { Listing } from "../../src/tree/listing.ts";
import { decodePage, encodeManifest } from "../../src/tree/manifest.ts";
import { mergeTrees } from "../../src/tree/merge.ts";
import { hashOf } from "../../src/tree/pack.ts";
import { writeTree } from "../../src/tree/write-tree.ts";
import { git, makeTree, readTree } from "./trees.ts";

const pathsOf = ({ files, others }: Listing) => [...files.keys(), ...others.keys()].sort();
const file = (path: string, text = "x"): Entry => ({ path, size: text.length, chunks: [hashOf(text)] });

describe("inputs", () => {
  function workTree() {
    const root = makeTree({
      ".gitignore": "dist\n*.env\n",
      "src/kept": "1",
      "src/deleted": "2",
      "forced.env": "3",
    });
    git(root, "init");
    git(root, "add", "-f", ".");
    rmSync(join(root, "src/deleted"));
    return makeTree({ "src/new": "4", "src/secret.env": "5", "dist/app": "6", "only/a.env": "7" }, root);
  }

  test("in a work tree, are what git tracks or would add", () => {
    const root = workTree();
    expect(pathsOf(listInputs(root, ["."]))).toEqual([".gitignore", "forced.env", "src/kept", "src/new"]);
    expect(pathsOf(listInputs(root, ["./src/", " src ", join(root, "src/kept"), "only"]))).toEqual([
      "src/kept",
      "src/new",
    ]);
    expect(pathsOf(listInputs(join(root, "src"), ["."]))).toEqual(["kept", "new"]);
  });

  test("include what is ignored only when it is named", () => {
    expect(pathsOf(listInputs(workTree(), ["dist", "src/secret.env"]))).toEqual([
      "dist/app",
      "src/secret.env",
    ]);
  });

  test("of a repository inside a folder or another repository follow its own rules", () => {
    const root = makeTree({ "lib/.gitignore": "junk", "lib/code": "1", "lib/junk": "2" });
    git(join(root, "lib"), "init");
    git(join(root, "lib"), "add", ".");
    git(join(root, "lib"), "commit", "-m", "first");
    for (const step of [[], ["init"], ["add", "lib"]]) {
      if (step.length > 0) git(root, ...step);
      expect(pathsOf(listInputs(root, ["."]))).toEqual(["lib/.gitignore", "lib/code"]);
    }
  });

  test("are refused, not all sent, when git fails", () => {
    const root = makeTree({ ".git": "not a repository", "secret.env": "1" });
    expect(() => listInputs(root, ["."])).toThrow(/git cannot say which files/);
  });

  test("a tracked folder that has become a link is sent as the link", () => {
    const root = workTree();
    rmSync(join(root, "src"), { recursive: true });
    makeTree({ "moved/kept": "1", src: "-> moved" }, root);
    expect(pathsOf(listInputs(root, ["."]))).toEqual([".gitignore", "forced.env", "moved/kept", "src"]);
  });

  test("an absolute link into the tree becomes relative, and one out of it is refused", () => {
    const root = makeTree({ "a/target": "1" });
    symlinkSync(join(root, "a/target"), join(root, "a/link"));
    expect(listInputs(root, ["."]).others.get("a/link")).toEqual({ path: "a/link", link: "target" });
    symlinkSync("../..", join(root, "a/out"));
    expect(() => listInputs(root, ["."])).toThrow(/"a\/out" leads out/);
  });

  test.each([
    ["absent", /"absent" does not exist/],
    ["..", /is outside/],
    ["", /must not be empty/],
  ])("%j is refused", (path, cause) => {
    expect(() => listInputs(makeTree({}), [path])).toThrow(cause);
  });

  test("past the limit, or with a name that is not UTF-8, are refused before any is read", () => {
    const root = makeTree({ huge: "" });
    truncateSync(join(root, "huge"), 17 * 2 ** 30);
    expect(() => listInputs(root, ["."])).toThrow(/over 16 GiB/);
    const other = makeTree({});
    writeFileSync(Buffer.concat([Buffer.from(`${other}/caf`), Buffer.from([0xe9])]), "");
    expect(() => listInputs(other, ["."])).toThrow(/is not UTF-8/);
    git(other, "init");
    expect(() => listInputs(other, ["."])).toThrow(/is not UTF-8/);
    git(other, "clean", "-f");
  });
});

describe("outputs", () => {
  const tree = {
    "dist/app": "1",
    "dist/.hidden": "2",
    "dist/app.map": "3",
    "a/b/c.xml": "4",
    "top\n.xml": "5",
  };

  test.each([
    [["./dist/"], ["dist/.hidden", "dist/app", "dist/app.map"]],
    [
      ["dist", "!**/*.map"],
      ["dist/.hidden", "dist/app"],
    ],
    [["*.xml"], ["top\n.xml"]],
    [["**/*.xml"], ["a/b/c.xml", "top\n.xml"]],
    [["{a,none}/*"], ["a/b/c.xml"]],
    [
      [".", "! dist"],
      ["a/b/c.xml", "top\n.xml"],
    ],
  ])("%j match %j", async (globs, paths) => {
    expect(pathsOf(await listOutputs(makeTree(tree), new Globs(globs.map(readOutputGlob))))).toEqual(paths);
  });

  test("are never read through a link", async () => {
    const root = makeTree({ out: `-> ${makeTree({ secret: "1" })}` });
    const listing = await listOutputs(root, new Globs(["out/*", "out"]));
    expect([pathsOf(listing), listing.strayLinks]).toEqual([[], ["out"]]);
  });

  test.each(["/etc/*", "../x", "a/../../x", "~/.npm", " "])("%j is no glob and no cache", (path) => {
    expect(() => readOutputGlob(path)).toThrow(/must/);
    expect(() => readCaches({ npm: path })).toThrow(/must/);
  });

  test("caches are read as typed, and may not overlap", () => {
    expect(readCaches({ " NPM ": " ./.npm/ " })).toEqual({ npm: ".npm" });
    expect(() => readCaches({ a: "x", b: "x/y" })).toThrow(/give each its own/);
    expect(() => readCaches({ "../a": "x" })).toThrow(/letter or digit/);
  });
});

describe("a manifest", () => {
  test.each([
    ...["../x", "/x", "a/../../x", "a//b", "", ".", "a/", "a\0b"].map((path) => file(path)),
    ...["/etc", "..", "../x", "a/../.."].map((link) => ({ path: "l", link })),
    { path: "d/l", link: "up/.." },
    { path: "short", size: 600_000, chunks: [hashOf("")] },
  ])("cannot hold %j", (entry) => {
    expect(() => decodePage(Buffer.from(JSON.stringify([entry])))).toThrow(/must|leads out/);
  });

  test("may hold links that only go up first, and not past the top", () => {
    for (const link of ["..", "../b/c", "./x/", "."]) expect(staysInside({ path: "a/l", link })).toBe(true);
  });

  test("cannot put a file under a link", () => {
    expect(() => checkShape([{ path: "a", link: "." }, file("a/b/c")])).toThrow(/not a directory/);
  });

  test("changes in one page and the root when a file is added", () => {
    const entries = Array.from({ length: 3000 }, (_, at) => file(`src/${at}.ts`));
    const before = encodeManifest(entries);
    expect(encodeManifest(entries.toReversed()).hash).toBe(before.hash);
    const after = encodeManifest([...entries, file("src/10a.ts")]);
    expect(before.parts.size).toBeGreaterThan(10);
    expect([...after.parts.keys()].filter((hash) => !before.parts.has(hash))).toHaveLength(2);
  });
});

describe("writing into a folder that is in use", () => {
  const options = { replace: true, read: () => Buffer.from("x") };

  test("never follows a link that is there", async () => {
    const outside = makeTree({ victim: "safe" });
    const root = makeTree({ folder: `-> ${outside}`, name: `-> ${outside}/victim` });
    await expect(writeTree(root, [file("folder/victim")], options)).rejects.toThrow(/never followed/);
    await writeTree(root, [file("name")], options);
    expect([readTree(outside), readFileSync(join(root, "name"), "utf8")]).toEqual([{ victim: "safe" }, "x"]);
  });

  test("leaves the old file, and no part of the new, when it fails", async () => {
    const root = makeTree({ name: "old" });
    await expect(writeTree(root, [file("name", "longer")], options)).rejects.toThrow(/stated size/);
    expect(readTree(root)).toEqual({ name: "old" });
  });
});

describe("dependencies' outputs", () => {
  const from = (name: string, ...entries: Entry[]) => ({ name, entries });

  test("override inputs, whatever kind those are, and leave out the whole log", () => {
    const inputs = [file("same", "old"), file("was-file"), file("was-folder/x"), file("kept/a")];
    const outputs = [file("same", "new"), file("was-file/x"), file("was-folder"), file("kept/b")];
    const layers = [
      from("build", ...outputs, { ...file("log"), log: true } as Entry),
      from("twin", outputs[0]!),
    ];
    expect(mergeTrees(inputs, layers)).toEqual([file("kept/a"), ...outputs]);
  });

  test.each([file("out/x", "2"), file("out"), file("out/x/y")])("that disagree are named: %j", (entry) => {
    expect(() => mergeTrees([], [from("a", file("out/x", "1")), from("b", entry)])).toThrow(
      /dependencies a and b both left "out(\/x)?"/,
    );
  });
});

test("the index finds a chunk for as long as some pack has it", () => {
  const step = fc.tuple(fc.constantFrom("p", "q", "r"), fc.option(fc.subarray(["a", "b", "c"])));
  const staysRight = fc.property(fc.array(step, { maxLength: 20 }), (steps) => {
    const [index, packs] = [new ChunkIndex(), new Map<string, string[]>()];
    for (const [pack, hashes] of steps) {
      if (hashes)
        index.add(
          pack,
          hashes.map((hash) => ({ hash, size: 1, offset: 0 })),
        );
      else index.remove(pack);
      if (!hashes) packs.delete(pack);
      else if (!packs.has(pack)) packs.set(pack, hashes);
      for (const hash of ["a", "b", "c"])
        expect(index.find(hash)?.pack).toBe([...packs].findLast(([, held]) => held.includes(hash))?.[0]);
    }
  });
  fc.assert(staysRight, { seed: 1 });
});
