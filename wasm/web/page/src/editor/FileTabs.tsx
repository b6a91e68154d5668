import type { Located } from "exportgate";
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { evaluation } from "../evaluation/current.ts";
import { complain, inform } from "../notice.ts";
import { half } from "../view.ts";
import { followArrows } from "../widgets/arrows.ts";
import { Icon } from "../widgets/Icon.tsx";
import { baseName } from "../wording.ts";
import { blank } from "../workspace/examples.ts";
import { active, edit, files, freeName } from "../workspace/files.ts";
import { importPicked } from "../workspace/importing.ts";

function layout(): Map<string, Located> {
  return new Map(evaluation.value?.layout.map((file) => [file.path, file]));
}

/** A tab for each file: first those for every cluster, then each cluster's own. */
export function FileTabs(): JSX.Element {
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => {
    list.current?.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  }, [active.value, half.value, evaluation.value === undefined]);

  const located = layout();
  // Errors come first, so from the back they are the last to be written.
  const worst = new Map(evaluation.value?.problems.toReversed().map((p) => [p.file, p.severity]));
  const tabs = files.value
    .map(({ name }) => ({ name, cluster: located.get(name)?.cluster, severity: worst.get(name) }))
    .sort((a, b) => (a.cluster ?? "").localeCompare(b.cluster ?? ""));
  return (
    <div
      class="file-tabs"
      role="tablist"
      aria-label="Files"
      ref={list}
      onKeyDown={(event) => followArrows(event, "[role=tab]")}
    >
      {tabs.map(({ name, cluster, severity }) => (
        <button
          key={name}
          role="tab"
          title={name}
          aria-controls="editor"
          aria-selected={name === active.value}
          tabIndex={name === active.value ? 0 : -1}
          onClick={() => (active.value = name)}
        >
          {cluster !== undefined && <span class="cluster">{cluster}</span>} {baseName(name)}
          {severity && <Icon name={severity} />}
          {severity && <span class="unseen">, has {severity}s</span>}
        </button>
      ))}
    </div>
  );
}

/** The active file's path, and the ways to add and remove files. */
export function FileBar(): JSX.Element {
  const path = useRef<HTMLInputElement>(null);
  const [typed, setTyped] = useState<string>();
  const picker = useRef<HTMLInputElement>(null);
  const add = (pattern: (number: number) => string, editable: RegExp): void => {
    const name = freeName(pattern);
    edit([...files.value, { name, text: "" }], name);
    const { index = 0, 0: part = "" } = editable.exec(name) ?? {};
    requestAnimationFrame(() => {
      path.current?.focus();
      path.current?.setSelectionRange(index, index + part.length);
    });
  };
  return (
    <div class="file-bar">
      <input
        ref={path}
        aria-label="Path of this file"
        title="Rename this file. One under clusters/NAME/ is in that cluster alone."
        spellcheck={false}
        autocapitalize="off"
        value={typed ?? active.value}
        onInput={(event) => setTyped(event.currentTarget.value)}
        onChange={(event) => {
          rename(event.currentTarget.value.trim());
          setTyped(undefined);
        }}
        onBlur={() => setTyped(undefined)}
      />
      <span class="scope">{scope(layout().get(active.value))}</span>
      <button class="quiet" aria-label="Delete this file" title="Delete this file" onClick={remove}>
        <Icon name="trash" />
      </button>
      <span class="adding">
        <button
          class="quiet"
          aria-label="New file"
          onClick={() => add((number) => `file-${number}.yaml`, /file-\d+/)}
        >
          <Icon name="plus" /> File
        </button>
        <button
          class="quiet"
          aria-label="New cluster"
          onClick={() => add((number) => `clusters/cluster-${number}/dump.yaml`, /cluster-\d+/)}
        >
          <Icon name="plus" /> Cluster
        </button>
        <button class="quiet" aria-label="Open files" onClick={() => picker.current?.click()}>
          <Icon name="folder" /> Open
        </button>
      </span>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget: input }) => {
          if (input.files?.length) importPicked(Array.from(input.files));
          input.value = "";
        }}
      />
    </div>
  );
}

function scope(file: Located | undefined): string {
  if (!file) return "";
  if (file.role !== "Manifest") return "not read";
  return file.cluster === undefined ? "in every cluster" : `only in ${file.cluster}`;
}

function rename(name: string): void {
  const old = active.value;
  if (name === old || name === "") return;
  if (files.value.some((file) => file.name === name)) {
    complain(`There is already a file \`${name}\`.`);
    return;
  }
  edit(
    files.value.map((file) => (file.name === old ? { ...file, name } : file)),
    name,
  );
}

function remove(): void {
  const removed = files.value.find((file) => file.name === active.value);
  if (!removed) return;
  const rest = files.value.filter((file) => file !== removed);
  edit(rest.length > 0 ? rest : blank.files);
  inform(`Deleted \`${removed.name}\`.`, {
    Undo: () => {
      const others = files.value.filter((file) => !blank.files.includes(file));
      const name = freeName((n) => (n === 1 ? removed.name : `${removed.name}.${n}.yaml`));
      edit([...others, { ...removed, name }], name);
    },
  });
}
