import type { PodCall, Transport, Verdict, WorkloadCall } from "exportgate";
import type { JSX } from "preact";
import { ask } from "../evaluation/client.ts";
import { useAnswer } from "../evaluation/current.ts";
import { CallAnswer } from "./CallAnswer.tsx";
import { fieldsOf, typedSignal } from "./typing.tsx";
import type { Typed } from "./typing.tsx";

const PROTOCOLS: Transport[] = ["TCP", "UDP", "SCTP"];

type Fields = Omit<PodCall & WorkloadCall, "asIs">;

interface Props {
  caller: "workload" | "pod";
  asIs: boolean;
}

const typed = typedSignal<Fields>();

/** A call from one workload or Pod of the files, to any kind of destination. */
export function WorkloadCallForm({ caller, asIs }: Props): JSX.Element {
  const form = typed.value;
  const answer = useAnswer(async () => judge(form, { caller, asIs }), [form, caller, asIs]);

  const field = fieldsOf<Fields>(typed, form);
  return (
    <>
      <div class="fields">
        {caller === "pod"
          ? field("fromPod", "From pod", "namespace/pod@cluster")
          : field("fromWorkload", "From workload", "namespace/name@cluster")}
        {field("port", "Port", "number or name")}
        {field("protocol", "Protocol", "TCP, UDP or SCTP", PROTOCOLS)}
      </div>
      <div class="fields pairs">
        {field("to", "To Service", "namespace/service@cluster")}
        {field("toPod", "To pod", "namespace/pod@cluster")}
        {field("toHost", "To host", "a name outside the cluster")}
        {field("toAddress", "To address", "by itself, or the host's")}
      </div>
      <CallAnswer {...answer} />
    </>
  );
}

/** Nothing, until both ends have been typed. */
function judge(form: Typed<Fields>, { caller, asIs }: Props): Promise<Verdict> | undefined {
  const given = (name: keyof Fields): string | undefined => form[name]?.trim() || undefined;
  const from = given(caller === "pod" ? "fromPod" : "fromWorkload");
  const ends = {
    to: given("to"),
    toPod: given("toPod"),
    toHost: given("toHost"),
    toAddress: given("toAddress"),
  };
  if (from === undefined || !Object.values(ends).some(Boolean)) return undefined;
  // The core refuses any other text, with a message.
  const protocol = given("protocol")?.toUpperCase() as Transport | undefined;
  const call = { ...ends, port: given("port"), protocol, asIs };
  return caller === "pod"
    ? ask("reachFromPod", { fromPod: from, ...call })
    : ask("reachFromWorkload", { fromWorkload: from, ...call });
}
