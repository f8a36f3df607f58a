/** `npx` and a terminal each pass on the same Ctrl-C, which must count once. */
const SAME_SIGNAL_MS = 200;

/** Calls the first step on the first request to end, the second on the second, and so on. */
export function onEndSignals(...steps: ((signal: NodeJS.Signals) => void)[]): void {
  let lastAt = -Infinity;
  function takeStep(signal: NodeJS.Signals): void {
    if (performance.now() - lastAt < SAME_SIGNAL_MS) return;
    lastAt = performance.now();
    steps.shift()?.(signal);
  }
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, takeStep);
}
