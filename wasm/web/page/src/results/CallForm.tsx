import { batch, signal } from "@preact/signals";
import type { Call } from "exportgate";
import type { JSX } from "preact";
import { ask } from "../evaluation/client.ts";
import { useAnswer } from "../evaluation/current.ts";
import type { Overview } from "../evaluation/evaluator.ts";
import { view } from "../view.ts";
import { serviceName, siteName } from "../wording.ts";
import { service } from "../workspace/files.ts";
import { CallAnswer } from "./CallAnswer.tsx";
import { fieldsOf, typedSignal } from "./typing.tsx";
import type { Typed } from "./typing.tsx";
import { WorkloadCallForm } from "./WorkloadCallForm.tsx";

const SUGGESTIONS = 50;
const CALLERS = ["namespace", "workload", "pod"] as const;

type Fields = Omit<Call, "asIs">;

const typed = typedSignal<Fields>();
const caller = signal<(typeof CALLERS)[number]>("namespace");
const asIs = signal(false);

export function tryCall(from: string, to: string): void {
  batch(() => {
    typed.value = { from, to };
    caller.value = "namespace";
    asIs.value = false;
    view.value = "call";
  });
}

export function CallForm({ overview }: { overview: Overview }): JSX.Element {
  return (
    <div class="scroll form">
      <h2>May this call go through?</h2>
      <div class="choices" role="radiogroup" aria-label="Kind of caller">
        {CALLERS.map((kind) => (
          <label>
            <input
              type="radio"
              name="caller"
              checked={caller.value === kind}
              onChange={() => (caller.value = kind)}
            />
            From a {kind}
          </label>
        ))}
      </div>
      <div class="choices">
        <label>
          <input
            type="checkbox"
            checked={asIs.value}
            onChange={(event) => (asIs.value = event.currentTarget.checked)}
          />
          As is: judge the objects as they stand, without what policy only prescribes
        </label>
      </div>
      {caller.value === "namespace" ? (
        <NamespaceCallForm overview={overview} />
      ) : (
        <WorkloadCallForm caller={caller.value} asIs={asIs.value} />
      )}
    </div>
  );
}

function NamespaceCallForm({ overview }: { overview: Overview }): JSX.Element {
  // Until the user says otherwise, the chosen Service is called from its namesake in another cluster.
  const chosen = service.value ?? "";
  const [namespace = "", home = ""] = [chosen.split("/")[0], chosen.split("@")[1]];
  const cluster = overview.clusters.find((name) => name !== home) ?? home;
  const form = { from: chosen && siteName({ namespace, cluster }), to: chosen, ...typed.value };

  const answer = useAnswer(
    async () => (form.from.trim() && form.to.trim() ? ask("reach", toCall(form)) : undefined),
    [JSON.stringify(form), asIs.value],
  );
  const callers = useAnswer(async () => {
    const from = { search: form.from, take: SUGGESTIONS };
    return (await ask("matrix", { from, to: { take: 0 } })).from.sites.map(siteName);
  }, [form.from]);
  const services = useAnswer(
    async () => (await ask("decisions", form.to, 0, SUGGESTIONS)).items.map(serviceName),
    [form.to],
  );

  const field = fieldsOf<Fields>(typed, form);
  return (
    <>
      <div class="fields">
        {field("from", "From", "namespace/account@cluster", callers.value)}
        {field("to", "To", "namespace/service@cluster", services.value)}
        {field("port", "Port", "number or name")}
      </div>
      <CallAnswer {...answer} />
      <h3>More about the call</h3>
      <p class="faint">
        What you leave out meets no condition of a <code>consumers</code>.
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

function toCall(form: Typed<Fields>): Call {
  const given = (name: keyof Fields): string | undefined => form[name]?.trim() || undefined;
  return {
    from: given("from") ?? "",
    to: given("to") ?? "",
    port: given("port"),
    fromAddress: given("fromAddress"),
    toAddress: given("toAddress"),
    fromLabels: toLabels(given("fromLabels")),
    toLabels: toLabels(given("toLabels")),
    asIs: asIs.value,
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
