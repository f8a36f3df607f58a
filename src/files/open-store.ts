import { FolderStore } from "./folder-store.ts";
import type { ObjectStore } from "./object-store.ts";

/** The store that `--files` names. A wrong address or key shows here, not at the first upload. */
export async function openStore(location: string, env = process.env): Promise<ObjectStore> {
  const isS3 = /^s3:/i.test(location);
  if (!isS3 && /^\w+:\/\//.test(location))
    throw new Error("--files must be a folder, or s3://BUCKET/FOLDER.");
  const store = isS3 ? new (await import("./s3-store.ts")).S3Store(location, env) : new FolderStore(location);
  await store.list("").catch((cause: NodeJS.ErrnoException) => {
    store.close();
    throw new Error(`Cannot keep files in ${store.label} (${cause.message || cause.code}).`, { cause });
  });
  return store;
}
