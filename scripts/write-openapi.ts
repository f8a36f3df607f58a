import { writeFileSync } from "node:fs";
import { openApiText } from "../src/server/openapi.ts";
import { pipelineSchemaText } from "./pipeline-schema.ts";

writeFileSync(new URL("../openapi/openapi.json", import.meta.url), openApiText());
writeFileSync(new URL("../openapi/pipeline.schema.json", import.meta.url), pipelineSchemaText());
