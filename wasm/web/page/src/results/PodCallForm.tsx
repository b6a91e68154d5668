import type { CallStep, EndpointVerdict, PodCall, Transport, Verdict } from "exportgate";
import type { JSX } from "preact";
import { ask } from "../evaluation/client.ts";
import { useAnswer } from "../evaluation/current.ts";
import { Icon } from "../widgets/Icon.tsx";
import { Failure, Message, Reasons } from "../widgets/Message.tsx";
import { Outcome } from "../widgets/form.tsx";
import { fieldsOf, typedSignal } from "./typing.tsx";
import type { Typed } from "./typing.tsx";

const PROTOCOLS: Transport[] = ["TCP", "UDP", "SCTP"];
const ENDPOINTS_SHOWN = 50;

const typed = typedSignal<PodCall>();

/** A call from a Pod of the files, which network policy has a say in. */
export function PodCallForm(): JSX.Element {
  const form = typed.value;
  const { value: verdict, error } = useAnswer(async () => {
    const call = toCall(form);
    return call && ask("reachFromPod", call);
  }, [form]);

  const field = fieldsOf<PodCall>(typed, form);
  return (
    <>
      <div class="fields">
        {field("fromPod", "From pod", "namespace/pod@cluster")}
        {field("port", "Port", "number or name")}
        {field("protocol", "Protocol", "TCP, UDP or SCTP", PROTOCOLS)}
      </div>
      <div class="fields pairs">
        {field("to", "To Service", "namespace/service@cluster")}
        {field("toPod", "To pod", "namespace/pod@cluster")}
        {field("toHost", "To host", "a name outside the cluster")}
        {field("toAddress", "To address", "by itself, or the host's")}
      </div>
      <div role="status">
        {error && <Failure text={error} />}
        {verdict && <Journey verdict={verdict} />}
      </div>
    </>
  );
}

function Journey({ verdict }: { verdict: Verdict }): JSX.Element {
  const { allowed, reason, message, steps = [], endpoints = [] } = verdict;
  const refused = endpoints.filter((endpoint) => allowed && !endpoint.allowed);
  return (
    <Outcome allowed={allowed} title={allowed ? "Allowed" : "Refused"} tag={allowed ? "" : reason}>
      <p>
        <Message text={message} />
      </p>
      <ol class="call-steps">
        {steps.map((step) => (
          <StepLine name={step.stage} step={step} />
        ))}
        {refused
          .slice(0, ENDPOINTS_SHOWN)
          .map((each) => each.refusal && <StepLine name={nameOf(each)} step={each.refusal} />)}
      </ol>
      {refused.length > ENDPOINTS_SHOWN && (
        <p>{refused.length - ENDPOINTS_SHOWN} more endpoints are refused.</p>
      )}
    </Outcome>
  );
}

function StepLine({ name, step }: { name: string; step: CallStep }): JSX.Element {
  return (
    <li>
      <strong class={step.allowed ? "yes" : "refused"}>
        <Icon name={step.allowed ? "check" : "barred"} /> {name}
      </strong>{" "}
      <Message text={step.message} />
      <Reasons reasons={step.because} />
    </li>
  );
}

function nameOf({ pod, address, family }: EndpointVerdict): string {
  return pod === undefined ? (address ?? family) : `${pod} (${address ?? family})`;
}

/** Nothing, until both ends have been typed. */
function toCall(form: Typed<PodCall>): PodCall | undefined {
  const given = (name: keyof PodCall): string | undefined => form[name]?.trim() || undefined;
  const fromPod = given("fromPod");
  const ends = {
    to: given("to"),
    toPod: given("toPod"),
    toHost: given("toHost"),
    toAddress: given("toAddress"),
  };
  if (fromPod === undefined || !Object.values(ends).some(Boolean)) return undefined;
  // The core refuses any other text, with a message.
  const protocol = given("protocol")?.toUpperCase() as Transport | undefined;
  return { fromPod, ...ends, port: given("port"), protocol };
}
