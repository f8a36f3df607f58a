import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import aws4 from "aws4";
import { request } from "undici";
import { vi } from "vitest";
import { freePort } from "../support/network.ts";
import { killAtExit } from "../support/process.ts";

const KEYS = { accessKeyId: "muster-test", secretAccessKey: "muster-test-secret" };

/** A real, throwaway MinIO on the loopback address, with the bucket `files`. */
export async function startMinio() {
  const dir = mkdtempSync(join(tmpdir(), "muster-minio-"));
  const host = `127.0.0.1:${await freePort()}`;
  const env = {
    PATH: `${resolve(".tools/bin")}:${process.env.PATH}`,
    HOME: dir,
    MINIO_ROOT_USER: KEYS.accessKeyId,
    MINIO_ROOT_PASSWORD: KEYS.secretAccessKey,
    MINIO_UPDATE: "off",
    MINIO_BROWSER: "off",
  };
  const args = ["server", "--quiet", "--address", host, join(dir, "data")];
  const child = killAtExit(spawn("minio", args, { env, stdio: "ignore" }));
  await once(child, "spawn");

  async function makeBucket() {
    const { headers } = aws4.sign({ service: "s3", host, method: "PUT", path: "/files" }, KEYS);
    const reply = await request(`http://${host}/files`, {
      method: "PUT",
      headers: headers as Record<string, string>,
    });
    const text = await reply.body.text();
    if (reply.statusCode !== 200) throw new Error(text);
  }
  await vi.waitFor(makeBucket, { timeout: 30_000, interval: 50 });

  return {
    env: {
      AWS_ENDPOINT_URL: `http://${host}`,
      AWS_ENDPOINT_URL_S3: `http://${host}`,
      AWS_ACCESS_KEY_ID: KEYS.accessKeyId,
      AWS_SECRET_ACCESS_KEY: KEYS.secretAccessKey,
      AWS_SESSION_TOKEN: "",
    },
    async stop() {
      if (child.kill("SIGKILL")) await once(child, "exit");
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
