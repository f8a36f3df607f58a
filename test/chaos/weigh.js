// Loaded into a server of the soak, to print what it holds. Resident memory swings by a fifth with the garbage
// collector's timing, which would hide a leak or feign one.
import { setInterval } from "node:timers";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");

function weigh() {
  collectGarbage();
  const { heapUsed, external } = process.memoryUsage();
  console.error(`holds ${heapUsed + external} bytes`);
}

weigh();
setInterval(weigh, 10_000).unref();
