import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../support/network.ts";
import { cleanEnv, killAtExit } from "../support/process.ts";
import { until } from "../support/redis-topologies.ts";
import { documented } from "./documented.ts";
import { forThisTest, temporaryDir } from "./fixtures.ts";
import { ADMIN_TOKEN, httpApi } from "./http.ts";

export async function background(program, args, env) {
  const child = killAtExit(spawn(program, args, { env: cleanEnv(env) }));
  const exited = once(child, "close");
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  return { output: () => output, stop: () => (child.kill(), exited) };
}

/** nginx with the documented configuration, on this machine's ports and under a path. */
export async function startNginx(upstreamPorts: number[], path = "/") {
  const dir = temporaryDir();
  chmodSync(dir, 0o755);
  const port = await freePort();
  const config = documented("upstream muster")
    .replace(/10\.0\.0\.(\d):8470/g, (_, host) => `127.0.0.1:${upstreamPorts[host - 1]}`)
    .replace("listen 80", `listen 127.0.0.1:${port}`)
    .replace("location / {", `location ${path} {`)
    .replace("proxy_pass http://muster;", `proxy_pass http://muster${path === "/" ? "" : "/"};`);
  const tempPaths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (it) => `${it}_temp_path ${it};`,
  );
  const local = config.replace("http {", `http { access_log access.log; ${tempPaths.join(" ")}`);
  writeFileSync(join(dir, "nginx.conf"), `daemon off; master_process off; pid pid; ${local}`);
  const args = ["-p", dir, "-c", "nginx.conf", "-e", "stderr"];
  await forThisTest(background("nginx", args, { PATH: `${process.env.PATH}:/usr/sbin` }));
  const url = `http://127.0.0.1:${port}${path.slice(0, -1)}`;
  await until("nginx answers", httpApi(url, ADMIN_TOKEN).isReady);
  return { url, accessLog: () => readFileSync(join(dir, "access.log"), "utf8") };
}
