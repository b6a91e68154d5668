import { ExportgateError, init } from "exportgate";
import { evaluator } from "./evaluator.ts";

export interface Question {
  id: number;
  method: keyof typeof evaluator;
  args: unknown[];
}

export type Reply =
  | { id: number; value: unknown }
  /** After a `fatal` error the module cannot be trusted, and the worker must be replaced. */
  | { id: number; error: string; fatal: boolean };

async function answer({ id, method, args }: Question): Promise<Reply> {
  try {
    await init();
  } catch (error) {
    return { id, error: `the WebAssembly module did not load (${describe(error)})`, fatal: true };
  }
  try {
    return { id, value: (evaluator[method] as (...args: unknown[]) => unknown)(...args) };
  } catch (error) {
    const fatal = error instanceof WebAssembly.RuntimeError || error instanceof RangeError;
    return { id, error: describe(error), fatal };
  }
}

function describe(error: unknown): string {
  if (!(error instanceof ExportgateError))
    return error instanceof Error ? error.message : "unknown";
  const [fault] = error.findings;
  const { message, help } = fault ?? error;
  const place = fault ? `\`${fault.file}\`, line ${fault.line}: ` : "";
  return place + (help ? `${message}; ${help}` : message);
}

addEventListener("message", ({ data }: MessageEvent<Question>) => {
  void answer(data).then((reply) => postMessage(reply));
});
