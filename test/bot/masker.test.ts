import fc from "fast-check";
import { expect, test } from "vitest";
import { Masker, Secrets, secretValues } from "../../src/bot/masker.ts";

function start(values: string[]) {
  const passed: Buffer[] = [];
  const masker = new Masker(new Secrets(values), (bytes) => passed.push(Buffer.from(bytes)));
  return { masker, output: () => Buffer.concat(passed).toString() };
}

/** The slow and plain way: one mask for each run of secrets that overlap. */
function maskPlainly(values: string[], text: string) {
  let [output, done] = ["", 0];
  for (let at = 0; at < text.length; at++) {
    const length = Math.max(
      0,
      ...values.filter((value) => text.startsWith(value, at)).map((it) => it.length),
    );
    if (at >= done) output += length > 0 ? "***" : text[at];
    done = Math.max(done, at + length);
  }
  return output;
}

test("however the output is cut into writes, it is masked as a whole would be", () => {
  const word = (minLength: number) =>
    fc.string({ unit: fc.constantFrom("a", "b", "é"), minLength, maxLength: 12 });
  const cases = fc.array(word(6), { minLength: 1, maxLength: 4 }).chain((values) =>
    fc.record({
      values: fc.constant(values),
      pieces: fc.array(fc.oneof(word(0), fc.constantFrom(...values, ...values.map((it) => it.slice(2))))),
      sizes: fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 }),
    }),
  );
  const property = fc.property(cases, ({ values, pieces, sizes }) => {
    const { masker, output } = start(values);
    const bytes = Buffer.from(pieces.join(""));
    for (let at = 0, turn = 0; at < bytes.length; turn++) {
      const chunk = Buffer.from(bytes.subarray(at, (at += sizes[turn % sizes.length]!)));
      masker.write(chunk);
      chunk.fill(0); // The pipe reuses its buffer.
    }
    masker.end();
    expect(output()).toBe(maskPlainly(values, pieces.join("")));
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test("only what may grow into a secret is held back", () => {
  const { masker, output } = start(["hunter22"]);
  masker.write("Password: ");
  expect(output()).toBe("Password: ");
  masker.write("a hunt");
  expect(output()).toBe("Password: a ");
  masker.write("ing hunter22");
  expect(output()).toBe("Password: a hunting ***");
});

test.each([
  ["line one\nline two\n", "line one\nline two\n", "***\n"],
  ["line one\nline two", "1 line one\r\n2 line two\r\n", "1 ***\r\n2 ***\r\n"],
  ['{\n  "id": "abc"\n}', '{ "id": "abc" } {}', "{ *** } {}"],
  ["ab\ncd\nef", "ab\ncd\nef ab", "*** ab"],
  ['say "ah"\\', JSON.stringify({ value: 'say "ah"\\' }), '{"value":"***"}'],
  [" padded\r\n", "is padded.", "is ***."],
  ["x".repeat(300) + "y", `${"x".repeat(302)}y`, "xx***"],
  ["false", "false", "false"],
])("the value %j in %j gives %j", (value, text, masked) => {
  expect(new Secrets([value]).mask(text)).toBe(masked);
});

test("a variable is secret by the end of its name", () => {
  const env = {
    GH_TOKEN: "1",
    appSecret: "2",
    PGPASSWORD: "3",
    KEY: "4",
    TOKEN_FILE: "no",
    NO_KEY: undefined,
  };
  expect(secretValues(env)).toEqual(["1", "2", "3", "4"]);
});
