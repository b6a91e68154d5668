// Share links: `#v1.` and a snapshot, compressed with zlib and written in base64url.
//
// Browsers send no fragment to any server. The checksum of zlib shows up a link that was cut short.

import { DAMAGED, NEWER, readSnapshot, Unusable, writeSnapshot } from "./snapshot.ts";
import type { Snapshot } from "./snapshot.ts";

const MAX_CHARACTERS = 64_000;
const MAX_BYTES = 4 << 20;
const MAX_FILES = 1000;
const TOO_LARGE = "is too large: a link holds 64,000 characters, 1,000 files and 4 MiB of text";

export async function writeLink(snapshot: Snapshot): Promise<string> {
  const json = new Blob([writeSnapshot(snapshot)]);
  if (json.size > MAX_BYTES || snapshot.files.length > MAX_FILES) throw new Unusable(TOO_LARGE);
  const bytes = await gather(json.stream().pipeThrough(new CompressionStream("deflate")));
  const base64 = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  const fragment = `#v1.${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
  if (fragment.length > MAX_CHARACTERS) throw new Unusable(TOO_LARGE);
  return fragment;
}

export async function readLink(fragment: string): Promise<Snapshot> {
  if (fragment.length > MAX_CHARACTERS) throw new Unusable(TOO_LARGE);
  const [, version, data = ""] = /^#v(\d+)\.(.*)$/.exec(fragment) ?? [];
  if (version !== "1") throw new Unusable(Number(version) > 1 ? NEWER : DAMAGED);
  let snapshot: Snapshot;
  try {
    const binary = atob(data.replaceAll("-", "+").replaceAll("_", "/"));
    const packed = new Blob([Uint8Array.from(binary, (character) => character.charCodeAt(0))]);
    const bytes = await gather(packed.stream().pipeThrough(new DecompressionStream("deflate")));
    snapshot = readSnapshot(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch (error) {
    throw error instanceof Unusable ? error : new Unusable(`${DAMAGED}, or was cut short`);
  }
  if (snapshot.files.length > MAX_FILES) throw new Unusable(TOO_LARGE);
  return snapshot;
}

/** Reads a stream to its end, but no further than the limit: a short link can unpack to a lot. */
async function gather(stream: ReadableStream<Uint8Array<ArrayBuffer>>): Promise<Uint8Array> {
  const reader = stream.getReader();
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    size += next.value.length;
    if (size > MAX_BYTES) {
      await reader.cancel();
      throw new Unusable(TOO_LARGE);
    }
    chunks.push(next.value);
  }
  return new Uint8Array(await new Blob(chunks).arrayBuffer());
}
