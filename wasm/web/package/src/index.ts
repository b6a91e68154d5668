export type * from "./types.js";
export { decode, Fleet, locate } from "./fleet.js";
export { ExportgateError, init } from "./module.js";
