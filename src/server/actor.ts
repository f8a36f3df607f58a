import type { Actor } from "../pools/index.ts";
import { isRoot } from "./access.ts";
import type { Call } from "./call.ts";

/** Who makes a request, in the core's terms. */
export function actorOf({ grant }: Call): Actor {
  const { name, identity, role, limits } = grant;
  const { owner, bestPriority, maxWaiting } = limits;
  const power = isRoot(grant) ? "root" : role === "bot" ? "read" : role;
  return { name, identity, power, limits: { owner, bestPriority, maxWaiting } };
}
