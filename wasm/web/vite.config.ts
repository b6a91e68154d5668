import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

export default defineConfig({
  root: here("page"),
  // Relative addresses let the files be served under any path.
  base: "./",
  resolve: { alias: { exportgate: here("package/src/index.ts") } },
  worker: { format: "es" },
  build: {
    outDir: here("../../target/playground"),
    emptyOutDir: true,
    modulePreload: false,
    license: { fileName: "licenses.txt" },
    chunkSizeWarningLimit: 600,
  },
  preview: { host: "127.0.0.1" },
});
