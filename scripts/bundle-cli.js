// Joins the command line and `muster run` into one CommonJS file, which Node starts in two thirds of the
// time that it takes to load them as modules. The other commands stay modules, loaded when called.
import { join, relative } from "node:path";
import { build } from "esbuild";

function keepOtherCommandsApart({ kind, path, resolveDir }) {
  if (kind !== "dynamic-import" || path.endsWith("/run.ts")) return undefined;
  return { path: `./${relative("src/cli", join(resolveDir, path)).replace(/ts$/, "js")}`, external: true };
}

await build({
  entryPoints: ["src/cli/main.ts"],
  outfile: "dist/cli/muster.cjs",
  bundle: true,
  platform: "node",
  packages: "external",
  define: { "import.meta.url": "__filename" },
  plugins: [{ name: "commands", setup: (it) => it.onResolve({ filter: /\.ts$/ }, keepOtherCommandsApart) }],
  logLevel: "warning",
});
