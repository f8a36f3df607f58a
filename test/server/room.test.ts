import { expect, test } from "vitest";
import { Room } from "../../src/server/room.ts";

const staying = { gone: false, onGone() {} };
const holdOf = (id: string, isAdmin = false) => ({ holder: { id, isAdmin }, amount: 0 });

/** Takes one unit at a time, for as long as they fit. */
function fill(room: Room, id: string, isAdmin = false) {
  const holds = [];
  for (let hold; room.fits((hold = holdOf(id, isAdmin)), 1); holds.push(hold)) room.resize(hold, 1);
  return holds;
}

test("a token gets half of what is free, and an admin half of the whole", () => {
  const room = new Room(64);
  expect(["a", "b", "c"].map((id) => fill(room, id).length)).toEqual([32, 16, 8]);
  expect([fill(room, "admin", true).length, fill(room, "d").length]).toEqual([32, 4]);
});

test("room goes to the oldest waiter, or to the newest when asked, and never to one that has left", async () => {
  const room = new Room(4);
  const [first, second] = fill(room, "a");
  const served = [];
  const wait = (name, caller = staying) =>
    room.waitFor(holdOf("a"), 1, caller, 50).then((isGranted) => isGranted && served.push(name));
  await wait("gone", { gone: true, onGone: queueMicrotask });
  const waits = ["old", "middle", "new"].map((name) => wait(name));
  expect(room.isShort(first)).toBe(true);
  room.resize(first, 0, "newest");
  room.resize(second, 0);
  await Promise.all(waits);
  expect(served.sort()).toEqual(["new", "old"]);
});
