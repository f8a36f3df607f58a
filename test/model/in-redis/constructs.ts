// Code whose meaning a careless inliner would change. Each function returns all that it did, in order.
const state = { total: 0, trace: [] as number[] };
const STEP = { small: 1, large: 10 };
let counter = 0;

function begin(from: number) {
  state.total = counter = from;
  state.trace = [];
}

function note(value: number) {
  state.trace.push(value);
  state.total += value;
  counter += STEP.small;
  return counter;
}

function doubled(value: number) {
  value *= 2;
  return value;
}

function difference(left: number, right = STEP.large) {
  return left - right;
}

function signOf(value: number) {
  if (value > 0) {
    if (value > 5) return STEP.large;
    note(value);
  } else if (note(0) > 3) return -1;
  return 0;
}

function noteIfPositive(value: number) {
  if (value <= 0) return;
  note(value);
}

function firstAbove(values: number[], bound: number) {
  for (const value of values) if (value > bound) return value;
  return bound;
}

function sumTo(last: number): number {
  return last <= 0 ? 0 : note(last) + sumTo(last - 1);
}

export function orderOfOperands(a: number, b: number) {
  begin(a);
  note(counter - note(b) * counter);
  note(difference(state.total, note(state.total)));
  note(difference(difference(note(a), counter), difference(note(b))));
  const record = { first: counter, second: note(a), third: state.total };
  const slots: Record<string, number> = {};
  slots[`at ${counter}`] = note(b);
  note(doubled(a) + a + Math.max(counter, note(b)) - Math.min(note(a), counter));
  return [state.trace, record, slots];
}

export function shortCircuits(a: number, b: number) {
  begin(0);
  if (a > 0 && note(a) > b) note(1);
  else if (b > 0 || note(b) > a) note(2);
  else note(3);
  const given = a > b ? a : undefined;
  note(given ?? note(4));
  note(a > 2 ? note(5) : signOf(b));
  return state.trace;
}

export function earlyReturns(a: number, b: number) {
  begin(b);
  noteIfPositive(a);
  signOf(b);
  note(signOf(a) + signOf(signOf(b)));
  note(firstAbove([a, b, 3], 2) + sumTo(a));
  return state.trace;
}

export function loops(a: number, b: number) {
  begin(0);
  const values = [a, b];
  for (const value of values) {
    if (signOf(value) < 0) continue;
    if (values.length < 6) values.push(doubled(value));
    if (note(value) > 8) break;
  }
  while (note(1) < a + 6) if (signOf(b) > 0) break;
  for (let at = doubled(a); at < difference(b, -3); at += doubled(1)) noteIfPositive(at);
  do noteIfPositive(b);
  while (note(2) < 15 && (a > 0 ? signOf(a) : 0) === 0);
  return state.trace;
}

export function closures(a: number, b: number) {
  begin(0);
  const later: (() => number)[] = [];
  let moving = a;
  for (const value of [a, b]) {
    const held = moving;
    const own = doubled(value);
    moving = note(value);
    later.push(() => difference(held, own) + moving);
  }
  return later.map((get) => get());
}
