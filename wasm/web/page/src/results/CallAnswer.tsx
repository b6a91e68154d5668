import type { Verdict } from "exportgate";
import type { JSX } from "preact";
import type { Answer } from "../evaluation/current.ts";
import { Failure, Message, Reasons } from "../widgets/Message.tsx";
import { Outcome, Warning } from "../widgets/form.tsx";
import { CallSteps, RefusedEndpoints } from "./CallSteps.tsx";
import { headline } from "./verdict.ts";

const ENFORCED = "yes, the call fails as the objects stand";
const NOT_ENFORCED = "no, nothing that is known stops the call as the objects stand; see “As is”";

/** The verdict on a call in any of its forms, or why there is none. */
export function CallAnswer({ value, error }: Answer<Verdict | undefined>): JSX.Element {
  return (
    <div role="status">
      {error && <Failure text={error} />}
      {value && <Trace verdict={value} />}
    </div>
  );
}

function Trace({ verdict }: { verdict: Verdict }): JSX.Element {
  const { allowed, reason, message, because, help, enforced, notChecked } = verdict;
  const { steps = [], endpoints = [], warnings = [] } = verdict;
  const { look, words } = headline(verdict);
  return (
    <Outcome look={look} title={words} tag={allowed ? "" : reason}>
      <p>
        <Message text={message} />
      </p>
      {warnings.map((warning) => (
        <Warning text={warning} />
      ))}
      {steps.length > 0 ? <CallSteps steps={steps} /> : <Reasons reasons={because} />}
      <RefusedEndpoints endpoints={endpoints} />
      {help !== undefined && <Remark label="Help" text={help} />}
      {enforced !== undefined && (
        <Remark label="Enforced" text={enforced ? ENFORCED : NOT_ENFORCED} />
      )}
      <NotChecked kinds={notChecked} />
    </Outcome>
  );
}

export function NotChecked({ kinds }: { kinds: readonly string[] }): JSX.Element | null {
  return kinds.length > 0 ? <Remark label="Not checked" text={kinds.join(", ")} /> : null;
}

function Remark({ label, text }: { label: string; text: string }): JSX.Element {
  return (
    <p>
      <strong>{label}:</strong> <Message text={text} />
    </p>
  );
}
