import { readFileSync, writeFileSync } from "node:fs";
import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { check } from "../../src/cli/pipeline/check.ts";
import { expand } from "../../src/cli/pipeline/expand.ts";
import { checkInputs } from "../../src/cli/pipeline/inputs.ts";
import { pipelineSchemaText } from "../../scripts/pipeline-schema.ts";
import { placed, readSource } from "../../src/cli/pipeline/source.ts";
import { stringifyJson } from "../../src/client/json.ts";
import { scratchDirectory } from "../bot/processes.ts";
import { DOCUMENTED, documented } from "./pipeline-examples.ts";

async function read(text: string, flags = {}, name = "p.yaml") {
  const file = `${scratchDirectory()}/${name}`;
  writeFileSync(file, text);
  const source = await readSource(file);
  try {
    const pipeline = expand(source.data, flags);
    check(pipeline);
    await checkInputs(pipeline.steps);
    return pipeline.steps.map(({ task }) => task);
  } catch (error) {
    throw await placed(error, source);
  }
}

const withoutInputs = (text: string) => text.replace(", inputs: [.]", "");
const FIRST = withoutInputs(documented("make lint"));

describe("a matrix", () => {
  test("makes a task for each combination, whose command is as it was written", async () => {
    const tasks = await read(`${FIRST}  - { alias: deploy, dependsOn: [Test, lint] }`);
    const cells = ["3.9, 1", "3.9, 2", "3.9, 3", "3.10, 1", "3.10, 2", "3.10, 3"].map(
      (each) => `test (${each})`,
    );
    expect(tasks.map(({ alias }) => alias)).toEqual(["build", "lint", ...cells, "deploy"]);
    expect(tasks[7]).toEqual({
      alias: "test (3.10, 3)",
      dimensions: { os: "linux" },
      timeoutSecs: "30m",
      dependsOn: ["build"],
      payload: { command: './test.sh "$PYTHON" "$SHARD"', env: { PYTHON: "3.10", SHARD: "3" } },
    });
    expect(tasks[8]!.dependsOn).toEqual([...cells, "lint"]);
  });

  test("keeps the text of each value", async () => {
    const values = [
      "3.10",
      "12.0",
      "007",
      "0x1F",
      "1e3",
      "+1",
      ".inf",
      "True",
      "no",
      "2027-01-02",
      "9007199254740993",
    ];
    expect(await read(`matrix: { v: [${values.join(", ")}] }`)).toMatchObject(
      values.map((V) => ({ name: `(${V})`, payload: { env: { V } } })),
    );
    expect(await read('{"matrix": {"v": [3.10]}}', {}, "p.json")).toMatchObject([
      { payload: { env: { V: "3.10" } } },
    ]);
  });

  test("fills in names and needs, once", async () => {
    const [task] = await read(`
      name: $$5 on \${node-version}
      matrix: { node-version: [$X] }
      dimensions: { node: $NODE_VERSION }
      fallbacks: [{ dimensions: { near: $node_version }, payload: { command: other } }]
      idempotencyKey: k`);
    expect(task).toMatchObject({
      name: "$5 on $X",
      dimensions: { node: "$X" },
      fallbacks: [{ dimensions: { near: "$X" }, payload: { env: { NODE_VERSION: "$X" } } }],
      idempotencyKey: "k ($X)",
    });
  });

  test("may fill a batch, and have values that make no alias", async () => {
    const ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]";
    expect(await read(`{ alias: t, matrix: { a: ${ten}, b: ${ten}, c: ${ten} } }`)).toHaveLength(1000);
    const tasks = await read(`{ alias: t, matrix: { v: ["a\\nb", ${"x".repeat(300)}] } }`);
    expect(tasks.map(({ alias }) => alias)).toEqual(["t #1", "t #2"]);
  });
});

test("a task's fields override the defaults key by key, and flags override both", async () => {
  const flags = { pool: "ci", tag: { commit: "abc" }, env: { C: "flag" }, secret: { TOKEN: "hush" } };
  const tasks = await read(
    `
    x-slow: &slow { timeoutSecs: 2h, retryOn: failed }
    defaults:
      dimensions: { os: linux, cuda: 12.0, gpu: "*" }
      priority: 5
      run: make
      payload: { env: { A: 3.10, B: default } }
    tasks:
      - <<: *slow
        dimensions: { OS: macos, gpu: null }
        priority: null
        run: true
        payload: { env: { B: own, C: own } }`,
    flags,
  );
  expect(tasks).toEqual([
    {
      pool: "ci",
      tags: { commit: "abc" },
      secrets: { TOKEN: "hush" },
      timeoutSecs: "2h",
      retryOn: ["failed"],
      priority: null,
      dimensions: { OS: "macos", cuda: "12.0" },
      payload: { command: "true", env: { A: "3.10", B: "own", C: "flag" } },
    },
  ]);
});

test("a payload keeps its numbers, and a task without a matrix its dollar signs", async () => {
  expect(
    stringifyJson(
      await read("{ name: $5 $X, payload: { n: 9007199254740993, v: 3.10, name: 1, on: true } }"),
    ),
  ).toBe('[{"name":"$5 $X","payload":{"n":9007199254740993,"v":3.10,"name":1,"on":true}}]');
});

test("line ends and a byte-order mark change nothing", async () => {
  const text = `${FIRST}  - run: |\n      one\n      two\n`;
  for (const end of ["\r\n", "\r"])
    expect(await read(`\uFEFF${text.replaceAll("\n", end)}`)).toEqual(await read(text));
});

test.each([
  ["tasks:\n  - run: a\n  - priority: 300", "3:5: tasks[1].priority must be at most 255, not 300."],
  ["defaults:\n  timeoutSecs: soon\ntasks: [{}]", "2:3: defaults.timeoutSecs must be seconds"],
  [
    "defaults: {tags: {a: b}}\ntasks:\n- matrix: {n: [1, 2]}\n- tags: {c: []}",
    "4:10: tasks[1].tags.c must be a string",
  ],
  ["x-a: &a\n  cost: -1\ntasks:\n  - <<: *a", "2:3: tasks[0].cost must be a number"],
  ["tasks:\n  - depends_on: [a]", '2:5: tasks[0].depends_on is not a field: did you mean "dependsOn"?'],
  ["tasks:\n  - matirx: {}", 'did you mean "matrix"?'],
  ["tasks:\n  - env: {A: b}", 'did you mean "payload: {env: …}"?'],
  [
    "- {alias: build, matrix: {n: [1, 2]}}\n- dependsOn: [build, biuld]",
    '2:22: [1].dependsOn[1] names "biuld"',
  ],
  ["- {alias: a, dependsOn: b}\n- {alias: b, dependsOn: a}", "1:14: [0].dependsOn makes a cycle"],
  ["- {alias: a, matrix: {n: [1]}}\n- alias: A", '2:3: [1].alias repeats "A"'],
  ["defaults: {alias: a}\ntasks: [{}]", "1:12: defaults.alias cannot be shared"],
  ["default: {}\ntasks: [{}]", "1:1: default is out of place"],
  ["tasks:\n  build: {run: make}", "1:1: tasks must be a list"],
  ["tasks:\n  - make", "2:5: tasks[0] must hold a task's fields"],
  ["# nothing yet", "1:1: The file must hold a task"],
  ["run:", "1:1: run must not be empty"],
  ["run: a\npayload: {command: b}", "1:1: run is the payload's command"],
  ["inputs: [no-such-folder]", '1:1: inputs cannot be sent. The input "no-such-folder" does not exist.'],
  ["matrix: {n: []}", "1:10: matrix.n is an empty list"],
  ["matrix: {n: [1, 2, 1]}", '1:20: matrix.n[2] repeats "1"'],
  ["matrix: {include: [{a: b}]}", "1:20: matrix.include[0] must be text or a number"],
  ["matrix: {path: [a]}", "1:10: matrix.path would replace the variable PATH"],
  ["matrix: {os: [a]}\ndimensions: {os: $SO}", '2:14: dimensions.os has "$SO", but the matrix gives $OS'],
  [
    "matrix: {os: [a]}\nrun: echo ${{ matrix.os }}",
    '2:1: run gets a matrix value as a variable: write "$OS"',
  ],
  [
    `matrix: {${[..."abcdefghij"].map((key) => `${key}: [1, 2]`)}}`,
    "1:1: matrix brings the batch to 1,024 tasks",
  ],
  ["run: ! grep secret log", '1:8: YAML reads "!" as a tag'],
  ["dimensions:\n  arch: !arm64", 'YAML reads "!" as a tag'],
  ["dimensions:\n  cores: >=8", "2:11: YAML reads this value's first sign as its own"],
  ["outputs: [*.xml]", '1:11: "*" starts an alias'],
  ["payload: &a [*a]", "1:14: This alias is inside its anchor"],
  ["run: echo secret: b", "1:6: A key cannot start here"],
  ["tasks:\n\t- run: a", "2:1: YAML is indented with spaces"],
  ["alias:\u00a0a\nrun: b", "1:1: This should be"],
  ["dimensions:\n\u00a0\u00a0os: linux", "2:1: This is indented with a no-break space"],
  ["run: a\nrun: b", "2:1: This key is given twice"],
  ["run: a\n---\nrun: b", "2:1: A second document starts here"],
])("%j is refused with its place and cause", async (text, message) => {
  const error = await read(text).then(String, (thrown) => thrown.message);
  expect(error).toMatch(/p\.yaml:\d+:\d+: /);
  expect(error).toContain(message);
  expect(error).not.toContain("secret");
});

test("a fault in JSON has its place too", async () => {
  await expect(read('[{},\n\t{"cost": "1"}]', {}, "p.json")).rejects.toThrow("p.json:2:3: [1].cost must be");
});

describe("the JSON Schema", () => {
  const text = readFileSync("openapi/pipeline.schema.json", "utf8");
  const accepts = new Ajv({ allowUnionTypes: true }).compile(JSON.parse(text));

  test("is current (npm run openapi rewrites it)", () => expect(text).toBe(pipelineSchemaText()));

  test("accepts every example, as --check does", async () => {
    for (const file of [...DOCUMENTED, readFileSync("examples/pipeline.yaml", "utf8")]) {
      expect(accepts(parse(file)), JSON.stringify(accepts.errors)).toBe(true);
      expect((await read(file)).length).toBeGreaterThan(1);
    }
  });

  test.each(["priorty: 1", "priority: 300", "runIf: always", "matrix: [1]", "concurrency: {limit: 2}"])(
    "refuses %s",
    (field) => expect(accepts({ tasks: [parse(field)] })).toBe(false),
  );
});
