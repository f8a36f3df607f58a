import { config } from "zod";

// Zod compiles its parsers with `new Function`, which the content security policy forbids.
config({ jitless: true });
