// The stored form of a set of files. The draft is this, and so is the inside of a share link.

const VERSION = 1;

export interface TextFile {
  /** A path with `/`. One under `clusters/NAME/` is in that cluster alone. */
  name: string;
  text: string;
}

export interface Snapshot {
  /** At least one, each with a name of its own. */
  files: readonly TextFile[];
  /** The file in the editor. */
  active?: string | undefined;
  /** The Service whose inheritance is drawn. */
  service?: string | undefined;
}

/** Stored data that cannot be used. The message goes on from "The link" or "The draft". */
export class Unusable extends Error {}

export const DAMAGED = "is damaged";
export const NEWER = "was made by a newer version of the playground";

export function writeSnapshot({ files, active, service }: Snapshot): string {
  return JSON.stringify({ version: VERSION, files, active, service });
}

export function readSnapshot(json: string): Snapshot {
  const { version, files, active, service } = readFields(json);
  if (typeof version === "number" && version > VERSION) throw new Unusable(NEWER);
  if (version !== VERSION || !Array.isArray(files)) throw new Unusable(DAMAGED);
  const read = files.map((file: unknown): TextFile => {
    const { name, text } = fields(file);
    if (typeof name !== "string" || !name || typeof text !== "string") throw new Unusable(DAMAGED);
    return { name, text };
  });
  const names = new Set(read.map((file) => file.name));
  if (names.size === 0 || names.size < read.length) throw new Unusable(DAMAGED);
  return { files: read, active: optionalText(active), service: optionalText(service) };
}

export function readFields(json: string): Record<string, unknown> {
  try {
    return fields(JSON.parse(json));
  } catch {
    throw new Unusable(DAMAGED);
  }
}

export function fields(value: unknown): Record<string, unknown> {
  return typeof value === "object" ? { ...value } : {};
}

function optionalText(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}
