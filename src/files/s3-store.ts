import { setTimeout as sleep } from "node:timers/promises";
import aws4 from "aws4";
import { XMLParser } from "fast-xml-parser";
import { Outbound } from "../outbound/outbound.ts";
import { hashOf } from "../tree/pack.ts";
import type { ObjectStore, StoredObject } from "./object-store.ts";

const TIMEOUT_MS = 20_000;
const PAUSES_MS = [100, 1000];

const xml = new XMLParser({ parseTagValue: false, isArray: (name) => name === "Contents" });

interface ListResult {
  Contents?: { Key: string; LastModified: string }[];
  NextContinuationToken?: string;
}

interface S3Request {
  method: string;
  path: string;
  headers?: Record<string, string>;
  body?: Buffer;
}

const encodePath = (path: string): string => path.split("/").map(encodeURIComponent).join("/");

function bucketUrl(bucket: string, region: string, endpoint: string | undefined): URL {
  // A certificate for *.s3 does not cover a bucket with a dot in its name.
  if (!endpoint && !bucket.includes(".")) return new URL(`https://${bucket}.s3.${region}.amazonaws.com/`);
  const service = endpoint ?? `https://s3.${region}.amazonaws.com`;
  if (!/^https?:\/\//i.test(service) || !URL.canParse(service))
    throw new Error("AWS_ENDPOINT_URL must be a URL such as https://minio.example:9000.");
  return new URL(`${service.replace(/\/+$/, "")}/${bucket}/`);
}

/** A bucket of any service that speaks S3. Its keys come from the environment, and from nowhere else. */
export class S3Store implements ObjectStore {
  readonly label: string;
  readonly #bucket: URL;
  readonly #prefix: string;
  readonly #region: string;
  readonly #credentials: aws4.Credentials;
  readonly #outbound = new Outbound();

  constructor(url: string, env: NodeJS.ProcessEnv) {
    const setting = (name: string): string | undefined => env[`AWS_${name}`]?.trim() || undefined;
    const [, bucket, path] = /^s3:\/\/([\w.-]+)(\/[^?#@]*)?$/i.exec(url) ?? [];
    // Not quoted, as it may hold a key.
    if (!bucket)
      throw new Error(
        "--files must be s3://BUCKET or s3://BUCKET/FOLDER. The service's address goes in AWS_ENDPOINT_URL.",
      );
    const [accessKeyId, secretAccessKey] = [setting("ACCESS_KEY_ID"), setting("SECRET_ACCESS_KEY")];
    if (!accessKeyId || !secretAccessKey)
      throw new Error("Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to keep files in S3.");
    this.#credentials = { accessKeyId, secretAccessKey, sessionToken: setting("SESSION_TOKEN") };
    this.#region = setting("REGION") ?? setting("DEFAULT_REGION") ?? "us-east-1";
    this.#bucket = bucketUrl(bucket, this.#region, setting("ENDPOINT_URL_S3") ?? setting("ENDPOINT_URL"));
    this.#prefix = (path?.match(/[^/]+/g) ?? []).map((name) => `${name}/`).join("");
    this.label = `s3://${bucket}/${this.#prefix}`;
  }

  async put(key: string, body: Buffer): Promise<void> {
    const headers = { "content-type": "application/octet-stream" };
    await this.#send({ method: "PUT", path: encodePath(this.#prefix + key), headers, body });
  }

  get(key: string, start: number, length: number): Promise<Buffer | undefined> {
    const headers = { range: `bytes=${start}-${start + Math.max(length, 1) - 1}` };
    return this.#send({ method: "GET", path: encodePath(this.#prefix + key), headers });
  }

  async list(folder: string): Promise<StoredObject[]> {
    const prefix = this.#prefix + (folder && `${folder}/`);
    const objects: StoredObject[] = [];
    let next: string | undefined;
    do {
      const after = next ? `&continuation-token=${encodeURIComponent(next)}` : "";
      const path = `?list-type=2&delimiter=%2F&prefix=${encodeURIComponent(prefix)}${after}`;
      const page = xml.parse((await this.#send({ method: "GET", path })) ?? "")
        .ListBucketResult as ListResult;
      if (!page) throw new Error(`${this.#bucket.origin} does not answer as S3 does`);
      for (const { Key, LastModified } of page.Contents ?? [])
        objects.push({ name: Key.slice(Key.lastIndexOf("/") + 1), modifiedMs: Date.parse(LastModified) });
      next = page.NextContinuationToken;
    } while (next);
    return objects;
  }

  async delete(key: string): Promise<void> {
    await this.#send({ method: "DELETE", path: encodePath(this.#prefix + key) });
  }

  async freeBytes(): Promise<number> {
    return Infinity;
  }

  close(): void {
    this.#outbound.destroy();
  }

  /** Undefined for a key that does not exist. S3 expects its clients to repeat after a 5xx. */
  async #send(request: S3Request): Promise<Buffer | undefined> {
    for (let failures = 0; ; failures++) {
      const { status, bytes } = await this.#sendOnce(request);
      if (status < 300) return bytes;
      if (status === 416) return Buffer.alloc(0);
      const { Code: code = "" } = (xml.parse(bytes).Error ?? {}) as { Code?: string };
      if (code === "NoSuchKey") return undefined;
      if (status < 500 || failures === PAUSES_MS.length) throw new Error(`HTTP ${status} ${code}`.trim());
      await sleep(PAUSES_MS[failures]);
    }
  }

  async #sendOnce({ method, path, headers, body }: S3Request): Promise<{ status: number; bytes: Buffer }> {
    const { host, origin, pathname } = this.#bucket;
    const toSign = { service: "s3", region: this.#region, host, method, path: pathname + path };
    const signed = aws4.sign(
      { ...toSign, headers: { ...headers, "X-Amz-Content-Sha256": hashOf(body ?? "") } },
      this.#credentials,
    );
    const reply = await this.#outbound.request(origin + signed.path, {
      method,
      headers: signed.headers as Record<string, string>,
      body,
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    return { status: reply.statusCode, bytes: Buffer.from(await reply.body.arrayBuffer()) };
  }
}
