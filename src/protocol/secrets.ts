import { readBy } from "./fields.ts";
import { Invalid, show, showCount } from "./invalid.ts";
import { LIMITS } from "./limits.ts";
import { isRecord, readMap } from "./names.ts";

const VARIABLE = /^[A-Za-z_]\w{0,127}$/;

/** No message quotes a value. */
const RULES = {
  mostKeys: LIMITS.secrets,
  readKey(key: string): string {
    if (!VARIABLE.test(key.trim()))
      throw new Invalid(`must name a variable, as NPM_TOKEN does, not ${show(key)}`);
    return key.trim();
  },
  readValue(value: unknown): string {
    if (typeof value !== "string") throw new Invalid("must be a string: quote it");
    if (value.includes("\0")) throw new Invalid("holds a NUL character, which no variable can: encode it");
    return value;
  },
};

function readSecrets(input: unknown): Record<string, string> {
  if (!isRecord(input)) throw new Invalid("must be an object of names and values");
  // A value that was typed into its name would be quoted as part of the path.
  if (Object.keys(input).some((key) => key.includes("=")))
    throw new Invalid('has a name with "=" in it: give {"NAME": "value"}');
  const secrets = readMap(input, RULES);
  const bytes = new TextEncoder().encode(JSON.stringify(secrets)).length;
  if (bytes <= LIMITS.secretsBytes) return secrets;
  throw new Invalid(
    `are ${showCount(bytes)} bytes; the limit is ${LIMITS.secretsBytes / 1024} KiB`,
    [],
    true,
  );
}

export const secrets = readBy(readSecrets, {
  type: "object",
  maxProperties: LIMITS.secrets,
  additionalProperties: { type: "string" },
  writeOnly: true,
});
