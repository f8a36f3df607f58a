import { encodeManifest } from "../../src/tree/manifest.ts";
import { hashOf, layOutPack } from "../../src/tree/pack.ts";
import type { Muster } from "./api.ts";

/** An ended task that left the file `a`, with its manifest and the one pack that holds it all. */
export async function taskWithFile(muster: Muster) {
  const chunk = hashOf("content");
  const { hash, parts } = encodeManifest([{ path: "a", size: 7, chunks: [chunk] }]);
  const chunks = [...parts.set(chunk, Buffer.from("content"))];
  const { pack, offsets } = layOutPack(chunks.map(([hash, bytes]) => ({ hash, size: bytes.length })));
  chunks.forEach(([, bytes], at) => bytes.copy(pack, offsets[at]));
  await muster.post(`/v1/manifests/${hash}/upload`, pack);

  const { id } = (await muster.post("/v1/tasks", { inputs: hash, outputs: ["a"], caches: { c: "c" } })).body;
  const poll = { bot: "filer", task: id, handles: ["files"], waitSecs: 0 };
  const [{ lease }] = (await muster.post("/v1/poll", poll)).body.tasks;
  await muster.post(`/v1/leases/${lease}/finish`, { outcome: "succeeded", files: hash });
  return { id: id as string, hash, chunk, pack };
}
