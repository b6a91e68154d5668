// Loads the WebAssembly module, and speaks its JSON.

import instantiate, { initSync } from "../wasm/exportgate.js";
import type { Finding } from "./types.js";

interface Refusal {
  message: string;
  help?: string;
  findings: Finding[];
}

/** The input or the question was unfit, so there is no answer. */
export class ExportgateError extends Error {
  override readonly name = "ExportgateError";
  /** What to do about it. */
  readonly help: string | undefined;
  /** Every fault in the input that is part of the cause. */
  readonly findings: Finding[];

  constructor({ message, help, findings }: Refusal) {
    super(message);
    this.help = help;
    this.findings = findings;
  }
}

let ready = false;
let loading: Promise<unknown> | undefined;

/**
 * Loads the WebAssembly module, from beside the package's own files unless `from` gives its address
 * or its bytes. A browser must await this once before anything else; Node need not.
 */
export async function init(from?: string | URL | ArrayBuffer | Uint8Array): Promise<void> {
  if (ready) return;
  // A second instance would take the first one's place, under the feet of its fleets.
  loading ??= instantiate(from === undefined ? undefined : { module_or_path: from });
  try {
    await loading;
    ready = true;
  } finally {
    loading = undefined;
  }
}

export function initNow(module: Uint8Array): void {
  initSync({ module });
  ready = true;
}

export function assertReady(): void {
  if (!ready) throw new Error("exportgate is not loaded yet; `await init()` first");
}

export function encode(request: object): Uint8Array {
  return new TextEncoder().encode(JSON.stringify(request));
}

/** The answer in a response. Throws the error, if that is what it holds. */
export function unwrap(bytes: Uint8Array): unknown {
  const text = new TextDecoder().decode(bytes);
  const response = JSON.parse(text) as { ok: unknown } | { error: Refusal };
  if ("error" in response) throw new ExportgateError(response.error);
  return response.ok;
}
