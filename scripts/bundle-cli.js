// Joins the command line and `muster run` into one CommonJS file, which Node starts much sooner than
// it loads them as modules. What `run` needs for files is a second one, loaded only for a task that has
// some. The other commands stay modules, loaded when called.
import { readFileSync } from "node:fs";
import { join, relative } from "node:path";
import { build } from "esbuild";

function keepOtherCommandsApart({ kind, path, resolveDir }) {
  if (kind !== "dynamic-import" || path.endsWith("/run.ts")) return undefined;
  if (path.endsWith("/task-files.ts")) return { path: "./task-files.cjs", external: true };
  return { path: `./${relative("src/cli", join(resolveDir, path)).replace(/ts$/, "js")}`, external: true };
}

function bundle(entry, outfile, licenceFiles, more) {
  const licences = licenceFiles.map((file) => `${file}:\n${readFileSync(`node_modules/${file}`, "utf8")}`);
  return build({
    entryPoints: [entry],
    outfile,
    bundle: true,
    platform: "node",
    minifyWhitespace: true,
    minifySyntax: true,
    footer: { js: `/*\n${licences.join("\n")}*/` },
    define: { "import.meta.url": "__filename" },
    logLevel: "warning",
    ...more,
  });
}

await bundle(
  "src/cli/main.ts",
  "dist/cli/muster.cjs",
  ["commander/LICENSE", "eventsource-parser/LICENSE", "json-with-bigint/LICENSE", "shlex/LICENSE"],
  {
    plugins: [{ name: "commands", setup: (it) => it.onResolve({ filter: /\.ts$/ }, keepOtherCommandsApart) }],
  },
);
await bundle("src/cli/tasks/task-files.ts", "dist/cli/task-files.cjs", [
  "json-with-bigint/LICENSE",
  "p-map/license",
  "picomatch/LICENSE",
  "pretty-bytes/license",
]);
