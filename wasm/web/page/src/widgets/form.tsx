// What the two forms have in common.

import type { ComponentChildren, JSX } from "preact";
import { useId } from "preact/hooks";
import { Icon } from "./Icon.tsx";

interface TextFieldProps {
  label: string;
  /** The form that the text takes. */
  hint: string;
  value: string;
  options?: string[] | undefined;
  onInput: (value: string) => void;
}

export function TextField({ label, hint, value, options, onInput }: TextFieldProps): JSX.Element {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      <input
        id={id}
        list={options && `${id}-options`}
        aria-describedby={`${id}-hint`}
        spellcheck={false}
        autocapitalize="off"
        autocomplete="off"
        value={value}
        onInput={(event) => onInput(event.currentTarget.value)}
      />
      <small id={`${id}-hint`}>{hint}</small>
      {options && (
        <datalist id={`${id}-options`}>
          {options.map((option) => (
            <option value={option} />
          ))}
        </datalist>
      )}
    </div>
  );
}

interface OutcomeProps {
  allowed: boolean;
  title: string;
  tag: string;
  children: ComponentChildren;
}

export function Outcome({ allowed, title, tag, children }: OutcomeProps): JSX.Element {
  return (
    <div class="verdict" data-allowed={allowed}>
      <p class="headline">
        <strong class={allowed ? "yes" : "refused"}>
          <Icon name={allowed ? "check" : "barred"} /> {title}
        </strong>{" "}
        <span class="faint">{tag}</span>
      </p>
      {children}
    </div>
  );
}
