// What the user has typed into a call's form.

import { signal } from "@preact/signals";
import type { Signal } from "@preact/signals";
import type { JSX } from "preact";
import { TextField } from "../widgets/form.tsx";
import { generation } from "../workspace/files.ts";

export type Typed<Call> = Partial<Record<keyof Call, string>>;

/** It outlasts a look at another view, but not the files it is about. */
export function typedSignal<Call>(): Signal<Typed<Call>> {
  const typed = signal<Typed<Call>>({});
  generation.subscribe(() => {
    typed.value = {};
  });
  return typed;
}

/** Makes fields that show `form`, and write to `typed`. */
export function fieldsOf<Call>(
  typed: Signal<Typed<Call>>,
  form: Typed<Call>,
): (name: keyof Call, label: string, hint: string, options?: string[]) => JSX.Element {
  return (name, label, hint, options) => (
    <TextField
      {...{ label, hint, options }}
      value={form[name] ?? ""}
      onInput={(value) => (typed.value = { ...typed.value, [name]: value })}
    />
  );
}
