export type * from "./answers.js";
export type * from "./questions.js";
export { decode, Fleet, locate } from "./fleet.js";
export { ExportgateError, init } from "./module.js";
