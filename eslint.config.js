import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

/** What each folder of src may import. Imports point one way. */
const mayImport = {
  protocol: [],
  core: ["protocol"],
  store: ["protocol", "core"],
  pools: ["protocol", "core", "store"],
  tree: ["protocol", "client"],
  files: ["protocol", "store", "tree"],
  server: ["protocol", "files", "tree", "core", "pools", "store"],
  client: ["protocol"],
  bot: ["protocol", "client", "tree"],
  simulator: ["protocol", "core", "client"],
  cli: ["protocol", "client", "simulator", "tree", "bot", "server", "store", "files"],
  dashboard: ["protocol", "client", "simulator"],
};

const layers = Object.entries(mayImport).map(([folder, allowed]) => {
  const forbidden = Object.keys(mayImport).filter((other) => other !== folder && !allowed.includes(other));
  const patterns = [
    { regex: `^(\\.\\./)+(${forbidden.join("|")})/`, message: `${folder} may not import that folder.` },
  ];
  if (folder !== "store") patterns.push({ regex: "^ioredis$", message: "Only the store talks to Redis." });
  return { files: [`src/${folder}/**`], rules: { "no-restricted-imports": ["error", { patterns }] } };
});

export default defineConfig(
  { ignores: ["dist"] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    files: ["**/*.js"],
    languageOptions: { globals: { process: "readonly", console: "readonly", URL: "readonly" } },
  },
  {
    files: ["src/**/*.{ts,tsx}"],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-floating-promises": "error",
    },
  },
  layers,
);
