import { mkdirSync, writeFileSync } from "node:fs";
import { compile } from "./compile.ts";

mkdirSync("dist", { recursive: true });
writeFileSync("dist/engine.lua", compile("src/engine/tsconfig.json"));
