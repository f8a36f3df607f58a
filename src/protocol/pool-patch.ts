import { Webhook } from "standardwebhooks";
import { z } from "zod";
import { type DimensionsInput, NEED_RULES } from "./dimensions.ts";
import {
  amount,
  duration,
  durationSecs,
  fields,
  oneOf,
  positiveSecs,
  PUBLISHED_DIMENSIONS,
  readAmount,
  readBy,
  SMALLEST_AMOUNT,
  wholeNumber,
} from "./fields.ts";
import { Invalid, show, showCount } from "./invalid.ts";
import { LIMITS } from "./limits.ts";
import { emptyMap, readMap, readName } from "./names.ts";
import { parsePart } from "./parse.ts";
import {
  DEFAULT_POOL_SETTINGS,
  type Group,
  GROUP_OF,
  ORDERS,
  OVERSIZE,
  PLACEMENTS,
  PoolSettings,
} from "./pool.ts";
import { Problem } from "./problem.ts";

type MapPatch<T> = Record<string, T | null>;

/** Changes to a map: null removes a key. There is room to remove every key and to add as many. */
function mapPatch<Out, In>(
  most: number,
  readValue: (value: unknown) => Out,
  published: object,
  readKey: (key: string) => string = readName,
): z.ZodType<MapPatch<Out>, MapPatch<In>> {
  const rules = {
    mostKeys: 2 * most,
    readKey,
    readValue: (value: unknown) => (value === null ? null : readValue(value)),
  };
  const additionalProperties = { anyOf: [published, { type: "null" }] };
  return readBy((input) => readMap(input, rules), { type: "object", additionalProperties });
}

const amountsPatch = mapPatch<number, number>(
  LIMITS.settingEntries,
  (value) => readAmount(value, SMALLEST_AMOUNT),
  {
    type: "number",
    minimum: SMALLEST_AMOUNT,
    maximum: LIMITS.amount,
  },
);

const GroupPatch = fields({
  dimensions: mapPatch<string[], DimensionsInput[string]>(
    LIMITS.dimensionKeys,
    NEED_RULES.readValue,
    PUBLISHED_DIMENSIONS.additionalProperties,
    NEED_RULES.readKey,
  ).nullish(),
  of: oneOf(GROUP_OF).nullish(),
  maxRunning: wholeNumber(0, LIMITS.amount).nullish(),
  budget: amount(0).nullish(),
});
type GroupPatch = z.output<typeof GroupPatch>;

const groupsPatch = mapPatch<GroupPatch, z.input<typeof GroupPatch>>(
  LIMITS.groups,
  (value) => parsePart(GroupPatch, value),
  {
    ...z.toJSONSchema(GroupPatch, { io: "input", unrepresentable: "any" }),
    $schema: undefined,
  },
);

function readWebhookUrl(input: unknown): string {
  const url = typeof input === "string" && input.length <= 2048 ? URL.parse(input.trim()) : null;
  if (url?.protocol !== "http:" && url?.protocol !== "https:")
    throw new Invalid("must be an http:// or https:// address of at most 2,048 characters");
  if (url.username || url.password)
    throw new Invalid("is shown to readers, so it must hold no password: check the signature instead");
  return url.href;
}

/** What Standard Webhooks asks for. */
const LEAST_SECRET_BYTES = 24;
const MAKE_SECRET = "make one with `openssl rand -base64 32`";

function readWebhookSecret(input: unknown): string {
  const secret = typeof input === "string" && input.length <= LIMITS.nameChars ? input.trim() : "";
  try {
    new Webhook(secret);
  } catch {
    throw new Invalid(`must be base64 of at most 256 characters, after an optional "whsec_": ${MAKE_SECRET}`);
  }
  const bytes = Math.floor((secret.replace(/^whsec_|=/g, "").length * 3) / 4);
  if (bytes < LEAST_SECRET_BYTES)
    throw new Invalid(`must hold at least ${LEAST_SECRET_BYTES} bytes, not ${bytes}: ${MAKE_SECRET}`);
  return secret;
}

const WebhookPatch = fields({
  url: readBy(readWebhookUrl, { type: "string", format: "uri" }).optional(),
  secret: readBy(readWebhookSecret, {
    type: "string",
    writeOnly: true,
    description: `Base64 of ${LEAST_SECRET_BYTES} bytes or more, after an optional whsec_.`,
  }).optional(),
});

const PreemptionPatch = fields({
  priorityGap: wholeNumber(1, 255).nullish(),
  minRunSecs: durationSecs.nullish(),
  maxTimes: wholeNumber(0, LIMITS.attempts).nullish(),
});

const setting = <S extends z.ZodType>(key: keyof PoolSettings, schema: S): z.ZodOptional<z.ZodNullable<S>> =>
  schema
    .nullish()
    .describe(
      `${PoolSettings.shape[key].description} Default: ${JSON.stringify(DEFAULT_POOL_SETTINGS[key])}.`,
    );

const SETTINGS = {
  order: setting("order", oneOf(ORDERS)),
  paused: setting("paused", z.boolean()),
  maxWaiting: setting("maxWaiting", wholeNumber(0, LIMITS.amount)),
  retentionSecs: setting("retentionSecs", durationSecs),
  retentionTasks: setting("retentionTasks", wholeNumber(0, LIMITS.amount)),
  botTimeoutSecs: setting("botTimeoutSecs", positiveSecs),
  agingSecs: setting("agingSecs", duration({ minimum: 0.001, maximum: LIMITS.agingSecs })),
  placement: setting("placement", oneOf(PLACEMENTS)),
  oversize: setting("oversize", oneOf(OVERSIZE)),
  backfill: setting("backfill", z.boolean()),
  preemption: setting("preemption", PreemptionPatch),
  costs: setting("costs", amountsPatch),
  weights: setting("weights", amountsPatch),
  controlCost: setting("controlCost", amount(0)),
  groups: setting("groups", groupsPatch),
  maxOutputBytes: setting("maxOutputBytes", wholeNumber(0, 2 ** 40)),
  webhook: setting("webhook", WebhookPatch),
};

export const PoolPatch = fields({
  ...SETTINGS,
  ifCurrent: fields(SETTINGS)
    .nullish()
    .describe(
      "Settings as you last read them, in the same form. If any has changed since, the patch gets 409.",
    ),
}).meta({
  description: "A JSON merge patch: what is left out stays, and null restores the default.",
  examples: [{ order: "fair", groups: { macs: { dimensions: { os: "macos" }, budget: 4 } } }],
});
export type PoolPatch = z.output<typeof PoolPatch>;
export type PoolPatchInput = z.input<typeof PoolPatch>;

const refuse = (detail: string): Problem => new Problem("invalid_request", detail);

function mergeMap<T, Change>(
  name: string,
  most: number,
  current: Record<string, T>,
  patch: MapPatch<Change> | null | undefined,
  change: (value: Change, old: T | undefined, key: string) => T,
): Record<string, T> {
  const entries = new Map(patch === null ? [] : Object.entries(current));
  for (const [key, value] of Object.entries(patch ?? {})) {
    if (value === null) entries.delete(key);
    else entries.set(key, change(value, entries.get(key), key));
  }
  if (entries.size > most)
    throw refuse(`${name} would have ${showCount(entries.size)} keys; the limit is ${showCount(most)}.`);
  const merged = emptyMap<T>();
  for (const key of [...entries.keys()].sort()) merged[key] = entries.get(key)!;
  return merged;
}

/** Each field from the patch; from `current` where it has none; from `defaults` where it has null. */
function mergeFields<T extends object>(defaults: T, current: T, patch: Partial<Record<keyof T, unknown>>): T {
  const keys = Object.keys(defaults) as (keyof T)[];
  return Object.fromEntries(
    keys.map((key) => [key, (patch[key] === undefined ? current[key] : patch[key]) ?? defaults[key]]),
  ) as T;
}

const replace = <T>(value: T): T => value;
const NEW_GROUP: Group = { dimensions: {}, of: "bots", maxRunning: null, budget: null };

function mergeGroup(patch: GroupPatch, current: Group | undefined = NEW_GROUP, name: string): Group {
  const dimensions = mergeMap(
    `dimensions of the group ${show(name)}`,
    LIMITS.dimensionKeys,
    current.dimensions,
    patch.dimensions,
    replace<string[]>,
  );
  return { ...mergeFields(NEW_GROUP, current, patch), dimensions };
}

function mergeWebhook(
  current: PoolSettings["webhook"],
  patch: PoolPatch["webhook"],
): PoolSettings["webhook"] {
  if (!patch) return patch === null ? null : current;
  const { url = current?.url, secret = current?.secret } = patch;
  if (url === undefined || secret === undefined) throw refuse("webhook needs both a url and a secret.");
  return { url, secret };
}

/** The settings after a patch. Throws a Problem if they would contradict each other or pass a limit. */
export function applyPoolPatch(current: PoolSettings, patch: PoolPatch): PoolSettings {
  const { preemption } = DEFAULT_POOL_SETTINGS;
  const settings: PoolSettings = {
    ...mergeFields<PoolSettings>(DEFAULT_POOL_SETTINGS, current, patch),
    preemption:
      patch.preemption === null
        ? preemption
        : mergeFields(preemption, current.preemption, patch.preemption ?? {}),
    costs: mergeMap("costs", LIMITS.settingEntries, current.costs, patch.costs, replace<number>),
    weights: mergeMap("weights", LIMITS.settingEntries, current.weights, patch.weights, replace<number>),
    groups: mergeMap("groups", LIMITS.groups, current.groups, patch.groups, mergeGroup),
    webhook: mergeWebhook(current.webhook, patch.webhook),
  };
  if (settings.agingSecs !== null && settings.order !== "fifo")
    throw refuse(
      `agingSecs (${settings.agingSecs}) works only with order "fifo", not "${settings.order}": set agingSecs to null or order to "fifo".`,
    );
  return settings;
}

/** The first setting that differs, and what it is in `current`. */
function firstDifference(current: unknown, other: unknown, path: string[] = []): string | undefined {
  if (JSON.stringify(current) === JSON.stringify(other)) return undefined;
  const isMap = (value: unknown): value is Record<string, unknown> =>
    typeof value === "object" && value !== null && !Array.isArray(value);
  if (!isMap(current) || !isMap(other)) {
    const isShown = path[0] !== "webhook" && !isMap(current);
    if (current === undefined) return `${path.join(".")} no longer exists`;
    return `${path.join(".")} ${isShown ? `is now ${JSON.stringify(current)}` : "has changed"}`;
  }
  for (const key of new Set([...Object.keys(current), ...Object.keys(other)])) {
    const own = (map: Record<string, unknown>): unknown => (Object.hasOwn(map, key) ? map[key] : undefined);
    const difference = firstDifference(own(current), own(other), [...path, key]);
    if (difference) return difference;
  }
  return undefined;
}

/** A patch that would change nothing passes, so that it can be sent again. */
export function checkIfCurrent(current: PoolSettings, patch: PoolPatch): void {
  if (!patch.ifCurrent) return;
  const difference = firstDifference(current, applyPoolPatch(current, patch.ifCurrent));
  if (difference && firstDifference(current, applyPoolPatch(current, patch)))
    throw new Problem("wrong_state", `Nothing was changed, since ${difference}: read the pool again.`);
}
