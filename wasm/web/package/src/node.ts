// The entry for Node, whose `fetch` reads no files. Here `init` has nothing left to do.

import { readFileSync } from "node:fs";
import { initNow } from "./module.js";

initNow(readFileSync(new URL("../wasm/exportgate_bg.wasm", import.meta.url)));

export * from "./index.js";
