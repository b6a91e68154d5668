// The edited visits that stay in the menu for as long as this browser tab lasts, each under its own title.

import { signal } from "@preact/signals";
import { exampleOf } from "./examples.ts";
import { origin } from "./files.ts";
import type { Origin } from "./files.ts";
import type { Snapshot } from "./snapshot.ts";
import * as storage from "./storage.ts";
import { KEPT } from "./storage.ts";
import { readVisits, writeVisit } from "./visits.ts";
import type { Visit } from "./visits.ts";

/** The edited visits that are not on the page. */
export const kept = signal<readonly Visit[]>([]);

export function restoreMenu(): void {
  kept.value = readVisits(storage.load(KEPT), ({ visits }) => [visits].flat());
}

export function keep(visits: readonly Visit[]): void {
  kept.value = visits;
  storage.store(
    KEPT,
    visits.length > 0 ? JSON.stringify({ visits: visits.map(writeVisit) }) : null,
  );
}

/** Puts a copy of some files in the menu, and returns its title. */
export function setAside(shown: Snapshot, wanted: string): string {
  const title = freeTitle(wanted);
  keep([...kept.value, { shown, from: { kind: "new", edited: true, title } }]);
  return title;
}

export function freeTitle(wanted: string): string {
  const taken = new Set(
    [origin.value, ...kept.value.map(({ from }) => from)].map((it) => it.title),
  );
  let title = wanted;
  for (let number = 2; taken.has(title); number++) title = `${wanted} ${number}`;
  return title;
}

export function titleFor({ kind, id }: Origin): string {
  const source = kind === "link" ? "Shared link" : exampleOf(id)?.title;
  return freeTitle(source ? `${source}, edited` : "New files");
}
