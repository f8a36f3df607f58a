// Joins the command line and `muster run` into one CommonJS file, which Node starts much sooner than
// it loads them as modules. The other commands stay modules, loaded when called.
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { build } from "esbuild";

function keepOtherCommandsApart({ kind, path, resolveDir }) {
  if (kind !== "dynamic-import" || path.endsWith("/run.ts")) return undefined;
  return { path: `./${relative("src/cli", join(resolveDir, path)).replace(/ts$/, "js")}`, external: true };
}

const licences = ["commander", "json-with-bigint"].map(
  (name) => `${name}:\n${readFileSync(`node_modules/${name}/LICENSE`, "utf8")}`,
);

await build({
  entryPoints: ["src/cli/main.ts"],
  outfile: "dist/cli/muster.cjs",
  bundle: true,
  platform: "node",
  minifyWhitespace: true,
  minifySyntax: true,
  footer: { js: `/*\n${licences.join("\n")}*/` },
  define: { "import.meta.url": "__filename" },
  plugins: [{ name: "commands", setup: (it) => it.onResolve({ filter: /\.ts$/ }, keepOtherCommandsApart) }],
  logLevel: "warning",
});
