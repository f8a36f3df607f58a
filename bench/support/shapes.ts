// The mixes of tasks and bots that are measured. Every task has a 150-byte payload and one of 8 priorities.

export interface Shape {
  name: string;
  settings?: object;
  /** Members of the nth task's JSON, and of the poll of a bot. */
  task(n: number): string;
  bot(n: number): string;
  /** If set, bots outnumber connections, and the nth task is taken by the bot `n % bots`. */
  bots?: number;
}

export const PAYLOAD = JSON.stringify({ command: ["make", "test"], note: "x".repeat(112) });

/** Spreads consecutive numbers over a range, the same way in every run. */
const scatter = (n: number, range: number): number => (Math.imul(n + 1, 2654435761) >>> 8) % range;

export const priorityOf = (n: number): number => 1 + scatter(n * 7, 8);

export const taskJson = (shape: Shape, n: number): string =>
  `{${shape.task(n)},"priority":${priorityOf(n)},"payload":${PAYLOAD}}`;

const LINUX = '"dimensions":{"os":"linux"}';

export const ONE_QUEUE: Shape = { name: "one queue", task: () => LINUX, bot: () => LINUX };

const windows = Array.from({ length: 100 }, (_, bot) =>
  JSON.stringify(Array.from({ length: 50 }, (_, at) => `t${(bot * 10 + at) % 1000}`)),
);

export const OVERLAPPING: Shape = {
  name: "1,000 overlapping queues, 50 a bot",
  task: (n) => `"dimensions":{"os":"linux","tool":"t${scatter(n, 1000)}"}`,
  bot: (n) => `"dimensions":{"os":"linux","tool":${windows[n % 100]}}`,
  bots: 100,
};

export const PINNED: Shape = {
  name: "10,000 bots, each with its own queue",
  task: (n) => `"dimensions":{"id":"bot-${n % 10_000}"}`,
  bot: () => LINUX,
  bots: 10_000,
};

/** One shape in ten takes a GPU, and one bot in four has some. */
export const RESOURCES: Shape = {
  name: "three resources, 1,000 shapes and 10,000 bots",
  task: (n) => {
    const shape = scatter(n, 1000);
    const gpu = shape % 10 === 3 ? ',"gpu":1' : "";
    return `${LINUX},"resources":{"cpu":${1 + (shape % 20)},"memory_gb":${1 + Math.floor(shape / 20)}${gpu}}`;
  },
  bot: (n) =>
    `${LINUX},"capacity":32,"resources":{"cpu":32,"memory_gb":64${n % 4 === 0 ? ',"gpu":["0","1"]' : ""}}`,
  bots: 10_000,
};

const fairAmong = (owners: number): Shape => ({
  name: `${owners.toLocaleString("en")} owners in a fair pool`,
  settings: { order: "fair" },
  task: (n) => `${LINUX},"owner":"team-${scatter(n, owners)}"`,
  bot: () => LINUX,
});

export const [FAIR, MANY_OWNERS] = [fairAmong(200), fairAmong(10_000)];

const racks = Array.from({ length: 10 }, (_, rack) => [
  `rack-${rack}`,
  { dimensions: { rack }, maxRunning: 1000, budget: 1000 },
]);

export const GROUPS: Shape = {
  name: "10 groups",
  settings: { groups: Object.fromEntries(racks) },
  task: () => LINUX,
  bot: (n) => `"dimensions":{"os":"linux","rack":${n % 10}}`,
};

let polls = 0;

/** With what the typed client adds to make each request safe to repeat. */
export const REPEATABLE: Shape = {
  name: "names, tags, idempotency keys, sessions and claim ids",
  task: (n) => `${LINUX},"name":"test ${n}","tags":{"build":"${n >> 6}"},"idempotencyKey":"key-${n}"`,
  bot: () => `${LINUX},"session":"one","claimId":"claim-${polls++}"`,
};
