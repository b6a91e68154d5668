// The examples, which the build takes from policies/.

import type { Snapshot, TextFile } from "./snapshot.ts";

const ROOT = "../../../../../policies/";
const texts = import.meta.glob<string>("../../../../../policies/**/*.yaml", {
  query: "?raw",
  import: "default",
  eager: true,
});

export interface Example extends Snapshot {
  /** Its path in policies/, without an extension. */
  id: string;
  title: string;
  group: string;
}

function under(folder: string): TextFile[] {
  return Object.entries(texts)
    .filter(([path]) => path.startsWith(ROOT + folder))
    .map(([path, text]) => ({ name: path.slice((ROOT + folder).length), text }));
}

function example(group: string, path: string, files: TextFile[]): Example {
  const id = path.replace(/\.yaml$/, "");
  const words = id
    .replace(/.*\//, "")
    .replaceAll("-", " ")
    .replace(/\bmcs\b/, "MCS");
  return { id, title: words.replace(/^./, (first) => first.toUpperCase()), group, files };
}

export const firstExample: Example = {
  ...example("Examples", "three-clusters", under("three-clusters/")),
  active: "clusters/us-east/payments.yaml",
  service: "payments/ledger@us-east",
};

const SET_APART = ["examples", "guardrails", firstExample.id];

/** Each other folder is one example. It opens on its policies.yaml, if it has one. */
function otherFolders(): Example[] {
  const folders = under("").flatMap(({ name }) => /^[^/]+(?=\/)/.exec(name) ?? []);
  return [...new Set(folders)]
    .filter((folder) => !SET_APART.includes(folder))
    .map((folder) => {
      const files = under(`${folder}/`);
      const active = files.find(({ name }) => name === "policies.yaml")?.name;
      return { ...example("Examples", folder, files), active };
    });
}

export const examples: readonly Example[] = [
  firstExample,
  ...under("examples/").map((file) => example("Examples", `examples/${file.name}`, [file])),
  ...otherFolders(),
  // A guardrail's test holds the Services that show it at work.
  ...under("guardrails/tests/").map(({ name, text }) =>
    example("Guardrails", `guardrails/${name}`, [
      ...under("guardrails/").filter((file) => file.name === name),
      { name: "services.yaml", text },
    ]),
  ),
];

export const blank: Snapshot = { files: [{ name: "cluster.yaml", text: "" }] };
