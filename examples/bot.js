// A bot on the package's client, which polls, heartbeats and reports for it.
//
//   MUSTER_TOKEN=$(cat ~/.muster/token) node examples/bot.js
import { connect, work } from "muster-scheduler";

await work(connect(), { bot: "adder", dimensions: { skill: "adding" } }, async ({ payload }) => {
  return { outcome: "succeeded", result: { sum: payload.a + payload.b } };
});
