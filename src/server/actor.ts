import type { Actor } from "../pools/index.ts";
import type { Call } from "./call.ts";

/** Who makes a request, in the core's terms. */
export function actorOf({ grant: { name, identity, role, pools, limits } }: Call): Actor {
  const { owner, bestPriority, maxWaiting } = limits;
  const power = role === "admin" && pools === null ? "root" : role === "bot" ? "read" : role;
  return { name, identity, power, limits: { owner, bestPriority, maxWaiting } };
}
