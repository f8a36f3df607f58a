// The routes that move files, on a tree of 1,000 small ones.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect } from "../../src/client/index.ts";
import { hashOf, layOutPack } from "../../src/tree/pack.ts";
import { uploadInputs } from "../../src/tree/upload-inputs.ts";
import { noise } from "../../test/support/noise.ts";
import type { Probe } from "./probe.ts";

export async function fileRoutes(probe: Probe): Promise<void> {
  const client = connect(probe.muster);
  const directory = mkdtempSync(join(tmpdir(), "muster-bench-"));
  const contents = Array.from({ length: 1000 }, (_, at) => noise(at, 4000));
  contents.forEach((bytes, at) => writeFileSync(join(directory, String(at)), bytes));
  const files = await uploadInputs(["."], { client, directory }).finally(() =>
    rmSync(directory, { recursive: true }),
  );
  const { id } = await client.submit({ dimensions: { id: "filer" }, outputs: ["."] });
  const { tasks } = await client.poll({ bot: "filer", task: id, handles: ["files"] });
  await client.finish(tasks[0]!.lease, { outcome: "succeeded", files });

  await probe.route("POST /v1/manifests/{}/check", {}, [files]);
  await probe.time("`POST /v1/manifests/{}/upload`, 4 MB", (round) => {
    const bytes = noise(`pack ${round}`, 4e6);
    const { pack, offsets } = layOutPack([{ hash: hashOf(bytes), size: bytes.length }]);
    bytes.copy(pack, offsets[0]);
    return client.uploadChunks(files, pack);
  });
  const chunks = contents.map((bytes) => hashOf(bytes));
  await probe.time("`POST /v1/manifests/{}/download`, 4 MB", () => client.downloadChunks(files, { chunks }));
  await probe.route("GET /v1/tasks/{}/files", undefined, [id]);
  await probe.time("`GET /v1/tasks/{}/file`", async () => {
    for await (const bytes of await client.readFile(id, "0")) void bytes;
  });
}
