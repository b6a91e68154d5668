// Puts opened files on the page, beside the user's own or in place of an example.

import { ask } from "../evaluation/client.ts";
import { inform, notice } from "../notice.ts";
import type { Notice } from "../notice.ts";
import { count, listed } from "../wording.ts";
import { asClusters } from "./clusters.ts";
import type { ClusterOf } from "./clusters.ts";
import { ARCHIVE } from "./download.ts";
import { blank, isExample } from "./examples.ts";
import { edit, files, identity, origin, renamed, snapshot } from "./files.ts";
import { open } from "./keeping.ts";
import { setAside } from "./menu.ts";
import { deleted } from "./removing.ts";
import type { TextFile } from "./snapshot.ts";

export async function add(arrived: TextFile[], passedOver: number): Promise<void> {
  const added = withoutArchiveFolder(arrived);
  const paths = [...files.value, ...added].map((file) => file.name);
  const located = new Map((await ask("locate", paths)).map((it) => [it.path, it.cluster]));
  const others = passedOver > 0 ? `, and passed over ${count(passedOver, "other")}` : "";
  const opened = `Opened ${count(added.length, "file")}${others}.`;
  const { kind, edited } = origin.value;
  if (isExample(files.value) || (kind !== "draft" && !edited)) {
    open({ files: [] }, { kind: "new" });
  }
  join(added, added === arrived ? (path) => located.get(path) : undefined, opened);
}

/** A download that is unpacked has the page's own files, under one more folder. */
function withoutArchiveFolder(added: TextFile[]): TextFile[] {
  const texts = new Map(files.value.map((file) => [file.name, file.text]));
  const folder = /^[^/]+\//.exec(added[0]?.name ?? "")?.[0];
  if (!folder || !added.every(({ name }) => name.startsWith(folder))) return added;
  const inner = added.map((file) => ({ ...file, name: file.name.slice(folder.length) }));
  const known = inner.filter(({ name }) => texts.has(name));
  const isCopy = known.length > 1 && known.some(({ name, text }) => texts.get(name) === text);
  return isCopy || (known.length > 0 && folder.startsWith(ARCHIVE)) ? inner : added;
}

/** Without `clusterOf`, every file keeps its path. */
function join(arrived: TextFile[], clusterOf: ClusterOf | undefined, opened: string): void {
  const own = files.value.filter((file) => file.text !== "" || files.value.length > 1);
  const none = { old: new Map<string, string>(), added: new Map<string, string>() };
  const moves = clusterOf ? asClusters(own, arrived, clusterOf) : none;
  const [old, added] = [renamed(own, moves.old), renamed(arrived, moves.added)];
  const names = new Set(added.map((file) => file.name));
  const replaced = old.filter((file) => names.has(file.name));
  const left = notice.value;
  const isLost = (file: TextFile): boolean => !added.some(({ text }) => text === file.text);
  const copy = replaced.some(isLost) && setAside(snapshot(), "Before opening files");
  edit([...old.filter((file) => !names.has(file.name)), ...added], added[0]?.name);

  /** Takes the opened files out, as they are by now. Edits to all others stay. */
  const takeBack = (): TextFile[] => {
    const identities = new Set(added.map(identity));
    const taken = files.value.filter((file) => identities.has(identity(file)));
    const others = files.value.filter((file) => !taken.includes(file));
    const back = replaced.filter(({ name }) => !others.some((file) => file.name === name));
    const earlierNames = new Map([...moves.old].map(([from, to]) => [to, from]));
    const rest = renamed([...others, ...back], earlierNames);
    edit(rest.length > 0 ? rest : blank.files);
    return taken.length > 0 ? taken : added;
  };
  const actions: NonNullable<Notice["actions"]> = {};
  const told = [opened];
  if (replaced.length > 0)
    told.push(`That replaced ${count(replaced.length, "file")} of the same name.`);
  if (copy) told.push(`The menu has what they said, as “${copy}”.`);
  if (clusterOf && moves.added.size > 0) {
    const clusters = [...moves.old.values(), ...moves.added.values()].map((it) => it.split("/")[1]);
    told.push(
      `By their names, the page put files in ${listed([...new Set(clusters)].map((name) => `clusters/${name ?? ""}/`))}.`,
    );
    actions["They are one cluster"] = () => {
      const earlierNames = new Map([...moves.added].map(([from, to]) => [to, from]));
      join(renamed(takeBack(), earlierNames), undefined, opened);
    };
  }
  if (own.length > 0) {
    actions.Undo = () => (deleted.value = [...deleted.value, ...takeBack()]);
    actions["Show them alone"] = () => open({ files: takeBack() }, { kind: "new", edited: true });
  } else if (left?.actions?.["Go back to them"]) {
    told.push(left.text);
  }
  inform(told.join(" "), Object.keys(actions).length > 0 ? actions : undefined);
}
