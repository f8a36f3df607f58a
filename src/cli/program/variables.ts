/** Kubernetes gives every pod NAME_PORT=tcp://ADDRESS for each Service, so one named muster sets MUSTER_PORT. */
const isServiceLink = (name: string, value: string): boolean =>
  name.endsWith("_PORT") && /^(tcp|udp|sctp):\/\//.test(value);

/** Removes the variables that look like Muster's settings, but that nobody meant as one. */
export function dropStrayVariables(env: NodeJS.ProcessEnv): void {
  for (const [name, value = ""] of Object.entries(env)) {
    // Compose files and CI systems pass a variable that has no value as an empty one.
    if (name.startsWith("MUSTER_") && (!value.trim() || isServiceLink(name, value))) delete env[name];
  }
}
