import { type Document, type ErrorCode, isAlias, isScalar, parseDocument, visit } from "yaml";
import { markDigits } from "../../protocol/digits.ts";
import { isRecord } from "../../protocol/names.ts";

const QUOTE_IT = "put the value in quotes";
const ADVICE: Partial<Record<ErrorCode, string>> = {
  MULTIPLE_DOCS: "A second document starts here: a file is one batch",
  BLOCK_AS_IMPLICIT_KEY: `A key cannot start here: check the indentation or, if a value holds ": ", ${QUOTE_IT}`,
  NON_STRING_KEY: `A key must be text: if a value starts with "{" or "[", ${QUOTE_IT}`,
  MULTILINE_IMPLICIT_KEY: 'This should be "name: value", with a plain space after the colon',
  TAB_AS_INDENT: "YAML is indented with spaces, not tabs",
  DUPLICATE_KEY: "This key is given twice: keep one",
};

/** In these fields a bare 3.10, 007 or True is the text that was typed. */
const TEXT_FIELDS = new Set(
  "name alias dependsOn tags dimensions prefer kind owner pool key idempotencyKey secrets inputs outputs caches run matrix".split(
    " ",
  ),
);
const PAYLOAD_TEXT_FIELDS = new Set(["command", "env", "cwd"]);
const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;

/** A number or a boolean, until it is known which field it is in. An alias can put it in several. */
class Bare {
  readonly text: string;
  readonly value: unknown;

  constructor(text: string, value: number | boolean) {
    this.text = text;
    if (typeof value === "boolean" || (String(value) === text && Number.isFinite(value))) this.value = value;
    else this.value = JSON_NUMBER.test(text) ? markDigits(text) : text;
  }
}

type Setting = "fields" | "payload" | "text" | "data";

function settingOf(key: string, outer: Setting): Setting {
  if (outer === "fields") return key === "payload" ? "payload" : TEXT_FIELDS.has(key) ? "text" : "fields";
  if (outer === "payload") return PAYLOAD_TEXT_FIELDS.has(key) ? "text" : "data";
  return outer;
}

function settle(value: unknown, setting: Setting): unknown {
  if (value instanceof Bare) return setting === "text" ? value.text : value.value;
  if (Array.isArray(value)) return value.map((item) => settle(item, setting));
  if (!isRecord(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, part]) => [key, settle(part, settingOf(key, setting))]),
  );
}

/** YAML counts a lone carriage return as a line end, and the parser does not. */
const withLineFeeds = (text: string): string => text.replace(/\r(?!\n)/g, "\n");

export const parseYaml = (text: string): Document.Parsed =>
  parseDocument(withLineFeeds(text), {
    schema: "core",
    merge: true,
    stringKeys: true,
    prettyErrors: false,
    logLevel: "error",
  });

/** It never quotes the line, which may hold a secret. */
export function errorAt(name: string, text: string, offset: number, message: string): Error {
  const lines = withLineFeeds(text).slice(0, offset).split("\n");
  const place = `${name}:${lines.length}:${[...lines.at(-1)!].length + 1}`;
  return new Error(`${place}: ${message.replace(/(?<![.?])$/, ".")}`);
}

export function readYaml(name: string, text: string): unknown {
  const document = parseYaml(text);
  const [error] = document.errors;
  if (error) {
    const startsWithSign = /(?:: +|[[,-] *)[>|*!&@`%][^\n]*$/.test(text.slice(0, error.pos[0] + 1));
    const advice = startsWithSign ? `YAML reads this value's first sign as its own: ${QUOTE_IT}` : undefined;
    throw errorAt(name, text, error.pos[0], ADVICE[error.code] ?? advice ?? error.message);
  }

  const anchors = new Map<string, unknown>();
  visit(document, {
    Node(role, node, ancestors) {
      const refuse = (message: string): Error => errorAt(name, text, node.range![0], message);
      if (isAlias(node)) {
        if (!anchors.has(node.source))
          throw refuse(`"*" starts an alias, and no anchor has this name: ${QUOTE_IT}`);
        if (ancestors.includes(anchors.get(node.source) as never))
          throw refuse("This alias is inside its anchor");
        return;
      }
      // `run: ! grep x` would lose its "!", and `arch: !arm64` all of its value.
      if (node.tag && node.tag !== "tag:yaml.org,2002:str")
        throw refuse(`YAML reads "!" as a tag: ${QUOTE_IT}`);
      if (role === "key" && /\s/.test(text[node.range![0]]!))
        throw refuse("This is indented with a no-break space: use plain ones");
      if (node.anchor) anchors.set(node.anchor, node);
      if (isScalar(node) && (typeof node.value === "number" || typeof node.value === "boolean"))
        node.value = new Bare(node.source!, node.value);
    },
  });
  try {
    return settle(document.toJS({ maxAliasCount: 10_000 }), "fields");
  } catch (cause) {
    throw new Error(`${name}: ${(cause as Error).message}.`, { cause });
  }
}
