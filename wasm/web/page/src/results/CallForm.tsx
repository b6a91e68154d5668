import { batch, signal } from "@preact/signals";
import type { Call, Verdict } from "exportgate";
import type { JSX } from "preact";
import { ask } from "../evaluation/client.ts";
import { useAnswer } from "../evaluation/current.ts";
import type { Overview } from "../evaluation/evaluator.ts";
import { view } from "../view.ts";
import { Failure, Message, Reasons } from "../widgets/Message.tsx";
import { Outcome } from "../widgets/form.tsx";
import { serviceName, siteName } from "../wording.ts";
import { service } from "../workspace/files.ts";
import { PodCallForm } from "./PodCallForm.tsx";
import { fieldsOf, typedSignal } from "./typing.tsx";
import type { Typed } from "./typing.tsx";

const SUGGESTIONS = 50;

const typed = typedSignal<Call>();
const isFromPod = signal(false);

export function tryCall(from: string, to: string): void {
  batch(() => {
    typed.value = { from, to };
    isFromPod.value = false;
    view.value = "call";
  });
}

export function CallForm({ overview }: { overview: Overview }): JSX.Element {
  const choice = (label: string, value: boolean): JSX.Element => (
    <label>
      <input
        type="radio"
        name="caller"
        checked={isFromPod.value === value}
        onChange={() => (isFromPod.value = value)}
      />
      {label}
    </label>
  );
  return (
    <div class="scroll form">
      <h2>May this call go through?</h2>
      <div class="callers" role="radiogroup" aria-label="Kind of caller">
        {choice("From a namespace", false)}
        {choice("From a pod, with network policy", true)}
      </div>
      {isFromPod.value ? <PodCallForm /> : <NamespaceCallForm overview={overview} />}
    </div>
  );
}

function NamespaceCallForm({ overview }: { overview: Overview }): JSX.Element {
  // Until the user says otherwise, the chosen Service is called from its namesake in another cluster.
  const chosen = service.value ?? "";
  const [namespace = "", home = ""] = [chosen.split("/")[0], chosen.split("@")[1]];
  const cluster = overview.clusters.find((name) => name !== home) ?? home;
  const form = { from: chosen && siteName({ namespace, cluster }), to: chosen, ...typed.value };

  const { value: verdict, error } = useAnswer(
    async () => (form.from.trim() && form.to.trim() ? ask("reach", toCall(form)) : undefined),
    [JSON.stringify(form)],
  );
  const callers = useAnswer(async () => {
    const from = { search: form.from, take: SUGGESTIONS };
    return (await ask("matrix", { from, to: { take: 0 } })).from.sites.map(siteName);
  }, [form.from]);
  const services = useAnswer(
    async () => (await ask("decisions", form.to, 0, SUGGESTIONS)).items.map(serviceName),
    [form.to],
  );

  const field = fieldsOf<Call>(typed, form);
  return (
    <>
      <div class="fields">
        {field("from", "From", "namespace/account@cluster", callers.value)}
        {field("to", "To", "namespace/service@cluster", services.value)}
        {field("port", "Port", "number or name")}
      </div>
      <div role="status">
        {error && <Failure text={error} />}
        {verdict && <Judged verdict={verdict} />}
      </div>
      <h3>More about the call</h3>
      <p class="faint">
        A blank field is unknown, and meets no condition. Network policy is left out.
      </p>
      <div class="fields pairs">
        {field("fromAddress", "Source address", "IPv4 or IPv6")}
        {field("toAddress", "Destination address", "IPv4 or IPv6")}
        {field("fromLabels", "Labels of the calling pod", "key=value, key=value")}
        {field("toLabels", "Labels of the serving pod", "key=value, key=value")}
      </div>
    </>
  );
}

function Judged({
  verdict: { allowed, reason, message, because },
}: {
  verdict: Verdict;
}): JSX.Element {
  return (
    <Outcome allowed={allowed} title={allowed ? "Allowed" : "Refused"} tag={allowed ? "" : reason}>
      <p>
        <Message text={message} />
      </p>
      <Reasons reasons={because} />
    </Outcome>
  );
}

function toCall(form: Typed<Call>): Call {
  const given = (name: keyof Call): string | undefined => form[name]?.trim() || undefined;
  return {
    from: given("from") ?? "",
    to: given("to") ?? "",
    port: given("port"),
    fromAddress: given("fromAddress"),
    toAddress: given("toAddress"),
    fromLabels: toLabels(given("fromLabels")),
    toLabels: toLabels(given("toLabels")),
  };
}

function toLabels(text: string | undefined): Record<string, string> | undefined {
  const pairs = text?.split(",").filter((pair) => pair.trim());
  const entries = pairs?.map((pair): [string, string] => {
    const [, key, value = ""] = /^\s*([^=\s]+)\s*=\s*([^=\s]*)\s*$/.exec(pair) ?? [];
    if (key === undefined) throw new Error(`the label \`${pair.trim()}\` is not \`KEY=VALUE\``);
    return [key, value];
  });
  return entries && Object.fromEntries(entries);
}
