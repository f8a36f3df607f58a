import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

const manifest = new URL("../../package.json", import.meta.url);

/** The program that installing the package puts on the PATH: `npm run build` makes it. */
export const BIN = fileURLToPath(new URL(JSON.parse(readFileSync(manifest, "utf8")).bin.muster, manifest));
