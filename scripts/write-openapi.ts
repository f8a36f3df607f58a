import { writeFileSync } from "node:fs";
import { openApiText } from "../src/server/openapi.ts";

writeFileSync(new URL("../openapi/openapi.json", import.meta.url), openApiText());
