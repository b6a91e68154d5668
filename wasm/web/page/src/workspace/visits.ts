// The stored form of a visit: edited files that are not the draft, and where they came from.

import { complain, messageOf } from "../notice.ts";
import type { Origin } from "./files.ts";
import { fields, readFields, readSnapshot, writeSnapshot } from "./snapshot.ts";
import type { Snapshot } from "./snapshot.ts";

export interface Visit {
  shown: Snapshot;
  from: Origin;
}

export function writeVisit({ shown, from }: Visit): object {
  return { from, json: writeSnapshot(shown) };
}

export function readVisits(
  stored: string | null,
  each: (fields: Record<string, unknown>) => unknown[],
): Visit[] {
  try {
    return stored === null ? [] : each(readFields(stored)).map(readVisit);
  } catch (error) {
    complain(`What this browser tab had kept ${messageOf(error)}.`);
    return [];
  }
}

function readVisit(stored: unknown): Visit {
  const { from, json } = fields(stored);
  const { kind, id, title } = fields(from);
  const isKnown = (kind === "example" || kind === "link") && typeof id === "string";
  return {
    shown: readSnapshot(String(json)),
    from: {
      ...(isKnown ? { kind, id } : { kind: "new" }),
      title: typeof title === "string" ? title : undefined,
      edited: true,
    },
  };
}
