// What the page is showing. None of it is stored.

import { batch, signal } from "@preact/signals";
import type { Place } from "exportgate";
import { active, files } from "./workspace/files.ts";

export type View = "decisions" | "matrix" | "call" | "write";

export const view = signal<View>("decisions");

/** The half that a narrow screen shows. */
export const half = signal<"files" | "results">("results");

/** The place that the editor is to go to. It clears this once it has. */
export const destination = signal<Place | undefined>(undefined);

export function jumpTo(place: Place): void {
  if (!files.value.some((file) => file.name === place.file)) return;
  batch(() => {
    active.value = place.file;
    half.value = "files";
    destination.value = place;
  });
}
