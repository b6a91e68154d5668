// Keeps the files across reloads.
//
// There is one draft, in localStorage. Anything else on the page is a visit: an example, a link or
// new files. A visit that is edited becomes the draft only if there is none. Otherwise it is kept in
// sessionStorage, for this browser tab alone, until the user chooses to replace the draft.

import { effect, signal, untracked } from "@preact/signals";
import { complain, inform, messageOf, notice } from "../notice.ts";
import { firstExample } from "./examples.ts";
import { active, files, origin, service, show, snapshot } from "./files.ts";
import type { Origin } from "./files.ts";
import { readLink } from "./link.ts";
import { fields, readFields, readSnapshot, writeSnapshot } from "./snapshot.ts";
import type { Snapshot } from "./snapshot.ts";

const DRAFT = "exportgate.draft";
const VISIT = "exportgate.visit";
const SAVE_AFTER_MS = 300;

export const hasDraft = signal(false);

/** The latest draft, which is all there is of it while the browser refuses to store it. */
let draft: string | null = null;
let pendingSave: number | undefined;
let saveFailed = false;

/** Shows what was here before the reload, or what the address asks for, and keeps it from now on. */
export async function restore(): Promise<void> {
  setDraft(load("localStorage", DRAFT));
  const visit = readVisit();
  const linked = visit?.from.kind === "link" ? visit.from.id : "";
  if (visit && linked === location.hash) {
    show(visit.shown, visit.from);
  } else {
    const shown = visit?.shown ?? readDraft();
    if (shown) show(shown, visit?.from ?? { kind: "draft" });
    else show(firstExample, { kind: "example", id: firstExample.id });
    await followLink();
  }
  effect(watch);
  addEventListener("hashchange", () => void followLink());
  addEventListener("storage", followOtherTab);
  addEventListener("pagehide", flush);
  document.addEventListener("visibilitychange", flush);
}

/** Puts other files on the page. Changes that are not in the draft can be had back. */
export function open(shown: Snapshot, from: Origin): void {
  flush();
  const [left, leftOrigin] = [snapshot(), origin.value];
  show(shown, from);
  notice.value = undefined;
  if (leftOrigin.kind !== "draft" && leftOrigin.edited) {
    inform("The files that you left have changes that are not in your draft.", {
      "Go back to them": () => open(left, leftOrigin),
    });
  }
}

export function openDraft(): void {
  flush();
  const shown = readDraft();
  if (shown) open(shown, { kind: "draft" });
}

export function replaceDraft(): void {
  const [replaced, from] = [draft, origin.value];
  origin.value = { kind: "draft", edited: true };
  inform("These files are now your draft.", {
    Undo: () => {
      origin.value = from;
      setDraft(replaced);
      store("localStorage", DRAFT, replaced);
    },
  });
  flush();
}

async function followLink(): Promise<void> {
  const id = location.hash;
  if (!id) return;
  try {
    open(await readLink(id), { kind: "link", id });
  } catch (error) {
    complain(`The link ${messageOf(error)}. Nothing was opened from it.`);
  }
}

function followOtherTab({ key, newValue }: StorageEvent): void {
  if (key !== DRAFT || newValue === null) return;
  setDraft(newValue);
  const shown = origin.value.kind === "draft" ? readDraft() : undefined;
  if (!shown || JSON.stringify(shown.files) === JSON.stringify(files.value)) return;
  show({ ...snapshot(), files: shown.files }, { kind: "draft" });
  // To store it again could undo what the other tab has typed since.
  cancelSave();
}

function watch(): void {
  const [{ kind, id, edited }] = [origin.value, files.value, active.value, service.value];
  const fragment = kind === "link" ? (id ?? "") : "";
  if (location.hash !== fragment) {
    history.replaceState(null, "", location.pathname + location.search + fragment);
  }
  cancelSave();
  pendingSave = window.setTimeout(flush, SAVE_AFTER_MS);
  if (edited && kind !== "draft" && draft === null) {
    origin.value = { kind: "draft", edited };
    untracked(flush);
  }
}

function cancelSave(): void {
  clearTimeout(pendingSave);
  pendingSave = undefined;
}

function flush(): void {
  if (pendingSave === undefined) return;
  cancelSave();
  const [json, from] = [writeSnapshot(snapshot()), origin.value];
  if (from.kind === "draft") {
    setDraft(json);
    store("sessionStorage", VISIT, null);
    store("localStorage", DRAFT, json);
  } else {
    // Examples change with the page, so one that is untouched is not kept.
    store("sessionStorage", VISIT, from.edited ? JSON.stringify({ from, json }) : null);
  }
}

function setDraft(json: string | null): void {
  draft = json;
  hasDraft.value = json !== null;
}

/** A draft that cannot be read still counts as one, so nothing overwrites it unasked. */
function readDraft(): Snapshot | undefined {
  try {
    return draft === null ? undefined : readSnapshot(draft);
  } catch (error) {
    complain(`Your draft ${messageOf(error)}. It is left as it is.`);
    return undefined;
  }
}

function readVisit(): { shown: Snapshot; from: Origin } | undefined {
  const stored = load("sessionStorage", VISIT);
  if (stored === null) return undefined;
  try {
    const { from, json } = readFields(stored);
    const { kind, id } = fields(from);
    const known = (kind === "example" || kind === "link") && typeof id === "string";
    return {
      shown: readSnapshot(String(json)),
      from: known ? { kind, id, edited: true } : { kind: "new", edited: true },
    };
  } catch (error) {
    complain(`What this browser tab had kept ${messageOf(error)}.`);
    return undefined;
  }
}

// Where storage is forbidden, even to name it throws.
type Area = "localStorage" | "sessionStorage";

function load(area: Area, key: string): string | null {
  try {
    return window[area].getItem(key);
  } catch {
    return null;
  }
}

function store(area: Area, key: string, value: string | null): void {
  try {
    if (value === null) {
      window[area].removeItem(key);
    } else {
      window[area].setItem(key, value);
      saveFailed = false;
    }
  } catch {
    if (value === null || saveFailed) return;
    saveFailed = true;
    complain(
      "This browser will not store these files: they are too large, or storage is off. " +
        "A reload will lose your changes.",
    );
  }
}
