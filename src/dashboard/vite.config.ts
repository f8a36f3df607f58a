import { defineConfig } from "vite";

export default defineConfig({
  // Relative, so that the page also works under a proxy's path.
  base: "./",
  resolve: { alias: { "node:crypto": "/what-if/crypto.ts" } },
  logLevel: "warn",
  build: {
    outDir: "../../dist/dashboard",
    emptyOutDir: true,
    // The content security policy allows no data: URLs.
    assetsInlineLimit: 0,
    modulePreload: false,
    license: { fileName: "licenses.md" },
  },
});
