// A script, built as the engine is, that calls one function with each of many lists of arguments.
import { groupsOfBot, groupsOfTask } from "../../../src/rules/groups.ts";
import { formatLane, parseLane } from "../../../src/rules/lane.ts";
import { closureOf, obstacleTo } from "../../../src/rules/obstacle.ts";
import { serves } from "../../../src/rules/profile.ts";
import { nextTicket, priorityFloor, queueNumber } from "../../../src/rules/queue-number.ts";
import { reservationFor } from "../../../src/rules/reservations.ts";
import { waitBucket } from "../../../src/rules/wait-buckets.ts";
import { closures, earlyReturns, loops, orderOfOperands, shortCircuits } from "./constructs.ts";

// prettier-ignore
const functions: Record<string, (...given: never[]) => unknown> = {
  groupsOfBot, groupsOfTask, formatLane, parseLane, closureOf, obstacleTo, serves, nextTicket, priorityFloor,
  queueNumber, reservationFor, waitBucket, closures, earlyReturns, loops, orderOfOperands, shortCircuits,
};

export function main() {
  const answers = (cmsgpack.unpack(ARGV[1]!) as never[][]).map((given) => {
    const pool = given[0] as unknown as { room?: number; controllerRoom: (this: void) => unknown };
    if (typeof pool === "object" && pool.room !== undefined) pool.controllerRoom = () => pool.room;
    return [functions[ARGV[0]!]!(given[0]!, given[1]!, given[2]!, given[3]!)];
  });
  return cmsgpack.pack(answers);
}
