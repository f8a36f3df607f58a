import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import ts from "typescript-eslint";

/** What each folder of src may import. Imports point one way. */
const mayImport = {
  rules: [],
  protocol: ["rules"],
  engine: ["rules"],
  store: ["protocol", "rules", "engine"],
  dispatch: ["protocol", "rules", "engine", "store"],
  server: ["protocol", "dispatch", "store"],
  client: ["protocol"],
  bot: ["protocol", "client"],
  cli: ["protocol", "client", "bot", "server", "store"],
  dashboard: ["protocol", "client"],
};

const layers = Object.entries(mayImport).map(([folder, allowed]) => {
  const forbidden = Object.keys(mayImport).filter((other) => other !== folder && !allowed.includes(other));
  const patterns = [
    { regex: `^(\\.\\./)+(${forbidden.join("|")})/`, message: `${folder} may not import that folder.` },
  ];
  if (folder !== "store") patterns.push({ regex: "^ioredis$", message: "Only the store talks to Redis." });
  if (folder !== "engine")
    patterns.push({
      regex: "/engine/(?!wire/)",
      message: "The engine runs in Redis; import its wire types.",
    });
  return { files: [`src/${folder}/**`], rules: { "no-restricted-imports": ["error", { patterns }] } };
});

/** TypeScript that silently means something else once it is compiled to Lua. */
const changesMeaningInLua = [
  ["Literal[raw='null']", "Lua has no null: use undefined."],
  ["ObjectExpression > SpreadElement", "A spread keeps the old value of a field set to undefined."],
  [":matches(SwitchStatement, TryStatement) ContinueStatement", "continue is miscompiled in switch and try."],
  ["ObjectPattern > Property[key.name='length']", "A destructured length is nil in Lua."],
  [":function Identifier[name='LuaMultiReturn']", "An inlined function gives only its first value."],
  ["ExportNamedDeclaration > VariableDeclaration[kind='let']", "Export a record, and change its field."],
  ["Identifier[name='Error']", "Error needs Lua's debug library, which Redis lacks."],
  ["ClassDeclaration", "Classes are rebuilt on every script call: use functions and records."],
  ["BinaryExpression[operator='%']", "% differs for negative numbers."],
  [
    "CallExpression > MemberExpression[property.name=/^(sort|toSorted|trim|toLowerCase|toUpperCase)$/]",
    "Sort and normalise in Node: Lua's sort is unstable and its strings are bytes.",
  ],
].map(([selector, message]) => ({ selector, message }));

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
  {
    files: ["src/{engine,rules}/**"],
    rules: {
      "no-restricted-syntax": ["error", ...changesMeaningInLua],
      "@typescript-eslint/strict-boolean-expressions": [
        "error",
        { allowString: false, allowNumber: false, allowNullableBoolean: true },
      ],
    },
  },
);
