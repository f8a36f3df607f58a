import type { LeasedTask, PollInput } from "../protocol/index.ts";

/** Tells a command what it was given. Nothing holds it to that. */
export function resourceVariables(
  { resources = {} }: LeasedTask,
  offered: PollInput["resources"],
): NodeJS.ProcessEnv {
  const variables: NodeJS.ProcessEnv = {};
  for (const [name, given] of Object.entries(resources))
    variables[`MUSTER_RESOURCE_${name.toUpperCase().replace(/\W/g, "_")}`] = String(given);
  // A task that asked for no GPU sees none, or it would use one that is another's.
  if (Array.isArray(offered?.gpu)) variables.CUDA_VISIBLE_DEVICES = String(resources.gpu ?? "");
  return variables;
}
