import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { MusterClient } from "../../client/client.ts";
import { listInputs } from "../../tree/list-inputs.ts";
import { uploadTree } from "../../tree/upload.ts";

const BUILT = {
  "dist/app": "#!/bin/sh\necho 'Built by a simulated bot.'\n",
  "dist/app.map": "0x0000 main\n".repeat(4000),
  "dist/manifest.json": '{"name": "app", "version": "1.4.0"}\n',
};

/** Uploads what every simulated build leaves, by way of this folder, and returns the manifest's hash. */
export function uploadBuilt(client: MusterClient, directory: string): Promise<string> {
  for (const [path, text] of Object.entries(BUILT)) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
  }
  return uploadTree(listInputs(directory, ["dist"]), { client });
}
