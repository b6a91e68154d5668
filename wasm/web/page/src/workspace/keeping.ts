// Keeps every edit.
//
// There is one draft, which outlasts the browser tab. Anything else on the page is a visit: an
// example, a link or new files. A visit that is edited becomes the draft only if there is none.
// Otherwise it gets a title, and stays in the menu for as long as this browser tab lasts.

import { batch, effect, signal, untracked } from "@preact/signals";
import { complain, inform, messageOf, notice } from "../notice.ts";
import { guideTo } from "../view.ts";
import { exampleOf, firstExample } from "./examples.ts";
import { active, files, follow, origin, service, show, snapshot } from "./files.ts";
import type { Origin } from "./files.ts";
import { freeTitle, keep, kept, restoreMenu, setAside, titleFor } from "./menu.ts";
import { readSnapshot, writeSnapshot } from "./snapshot.ts";
import type { Snapshot } from "./snapshot.ts";
import * as storage from "./storage.ts";
import { DRAFT, VISIT } from "./storage.ts";
import { readVisits, writeVisit } from "./visits.ts";
import type { Visit } from "./visits.ts";

const SAVE_AFTER_MS = 300;
const DISCARDED = "Discarded draft";

/** The latest draft, which is all there is of it while the browser refuses to store it. */
export const draft = signal<string | null>(null);

/** Counts the times that other files were put on the page by this tab's user. */
export const openings = signal(0);

let pendingSave: number | undefined;
/** The files of a draft that another tab has discarded. Only an edit makes them the draft again. */
let givenUp: Snapshot["files"] | undefined;

/** Shows what was here before the reload, and keeps it from now on. */
export function restore(): void {
  draft.value = storage.load(DRAFT);
  const [visit] = readVisits(storage.load(VISIT), (one) => [one]);
  restoreMenu();
  display(visit ?? home());
  if (storage.hasLostChanges()) {
    complain("This browser did not store your last changes, so the reload has lost them.");
  }
  effect(watch);
  addEventListener("storage", followOtherTab);
  addEventListener("pagehide", flush);
  document.addEventListener("visibilitychange", flush);
  addEventListener("beforeunload", (event) => {
    flush();
    // The browser does not say whether the tab is closed, which would take its visits along.
    const titles = [origin.value, ...kept.value.map(({ from }) => from)].map(({ title }) => title);
    const hasVisits = titles.some((title) => title && !title.startsWith(DISCARDED));
    if (hasVisits || storage.isUnstored.value) event.preventDefault();
  });
}

/** Puts other files on the page. Those that it had stay in the menu, if they were edited. */
export function open(shown: Snapshot, from: Origin): void {
  flush();
  const left = origin.value.title;
  batch(() => {
    const others = kept.value.filter((visit) => visit.from.title !== from.title);
    if (left !== from.title) keep(left ? [...others, current()] : others);
    display({ shown, from });
    openings.value++;
  });
  notice.value = undefined;
  if (left && left !== from.title) {
    inform(`Your changes stay in the menu as “${left}”, until you close this browser tab.`, {
      "Go back to them": () => openKept(left),
    });
  }
}

/** The draft, or the first example while there is none. */
export function openHome(): void {
  flush();
  const { shown, from } = home();
  open(shown, from);
}

/** False if this tab has no visit of that title. */
export function openKept(title: string): boolean {
  const visit = kept.value.find(({ from }) => from.title === title);
  if (visit) open(visit.shown, visit.from);
  return visit !== undefined;
}

export function replaceDraft(): void {
  flush();
  const [replaced, from, untouched] = [draft.value, origin.value, files.value];
  const earlier = readDraft();
  if (!earlier && replaced !== null && !confirm("Your draft cannot be read. Overwrite it?")) return;
  const title = earlier && setAside(earlier, "Earlier draft");
  // Another tab that shows the draft takes this as its cue to keep a copy.
  setDraft(null);
  origin.value = { kind: "draft", edited: true };
  flush();
  const stays = title && ` The menu has “${title}” until you close this browser tab.`;
  inform(`These files are now your draft.${stays ?? ""}`, {
    Undo: () => {
      setDraft(replaced);
      keep(kept.value.filter((visit) => visit.from.title !== title));
      origin.value = files.value === untouched ? from : { ...from, edited: true };
    },
  });
}

/** Takes the files on the page out of the browser's storage. */
export function discard(): void {
  flush();
  const { shown, from } = current();
  if (from.kind === "draft") setDraft(null);
  else if (!confirm(`Discard “${from.title ?? ""}” for good?`)) return;
  batch(() => {
    origin.value = { kind: "new" };
    cancelSave();
    openHome();
  });
  if (from.kind !== "draft") return;
  const title = setAside(shown, DISCARDED);
  inform(`Your draft is discarded. The menu has it until you close this browser tab.`, {
    Undo: () => openKept(title),
  });
}

function current(): Visit {
  return { shown: snapshot(), from: origin.value };
}

function home(): Visit {
  const shown = readDraft();
  if (shown) return { shown, from: { kind: "draft" } };
  return { shown: firstExample, from: { kind: "example", id: firstExample.id } };
}

function display({ shown, from }: Visit): void {
  batch(() => {
    show(shown, from);
    guideTo(from.kind === "example" && !from.edited ? exampleOf(from.id)?.guide : undefined);
  });
}

function followOtherTab({ key, newValue }: StorageEvent): void {
  if (key !== DRAFT) return;
  const isShown = origin.value.kind === "draft";
  const isOnlyCopy = storage.unstored.value.includes(DRAFT);
  const own = isShown ? snapshot() : isOnlyCopy ? readDraft() : undefined;
  draft.value = newValue;
  storage.markStored(DRAFT, true);
  if (own && (isOnlyCopy || newValue === null)) {
    const title = freeTitle("This tab's draft");
    givenUp = own.files;
    if (isShown) origin.value = { kind: "new", edited: true, title };
    else setAside(own, title);
    if (isShown) save();
    return;
  }
  const shown = isShown ? readDraft() : undefined;
  if (!shown || JSON.stringify(shown.files) === JSON.stringify(files.value)) return;
  follow(shown.files);
  // To store it again could undo what the other tab has typed since.
  cancelSave();
}

function watch(): void {
  const [{ kind, edited, title }] = [origin.value, files.value, active.value, service.value];
  cancelSave();
  pendingSave = window.setTimeout(flush, SAVE_AFTER_MS);
  if (edited && kind !== "draft" && title === undefined) untracked(flush);
}

function cancelSave(): void {
  clearTimeout(pendingSave);
  pendingSave = undefined;
}

function flush(): void {
  if (pendingSave === undefined) return;
  cancelSave();
  const from = origin.value;
  if (from.kind !== "draft" && from.edited) {
    // Files that the browser refuses are no draft, since they would not be there next time.
    const json = draft.value === null && files.value !== givenUp && writeSnapshot(snapshot());
    if (json && storage.tryToStore(DRAFT, json)) origin.value = { kind: "draft", edited: true };
    else if (from.title === undefined) origin.value = { ...from, title: titleFor(from) };
  }
  save();
}

function save(): void {
  cancelSave();
  const { kind, edited } = origin.value;
  if (kind === "draft") setDraft(writeSnapshot(snapshot()));
  // Examples change with the page, so one that is untouched is not kept.
  const visit = kind !== "draft" && edited ? JSON.stringify(writeVisit(current())) : null;
  storage.store(VISIT, visit);
}

function setDraft(json: string | null): void {
  draft.value = json;
  storage.store(DRAFT, json);
}

/** A draft that cannot be read still counts as one, so nothing overwrites it unasked. */
function readDraft(): Snapshot | undefined {
  try {
    return draft.value === null ? undefined : readSnapshot(draft.value);
  } catch (error) {
    complain(`Your draft ${messageOf(error)}. It is left as it is.`);
    return undefined;
  }
}
