import type { Decision, Origin } from "exportgate";
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { ask } from "../evaluation/client.ts";
import { useAnswer } from "../evaluation/current.ts";
import { followArrows } from "../widgets/arrows.ts";
import { Icon } from "../widgets/Icon.tsx";
import { Failure } from "../widgets/Message.tsx";
import { Pager } from "../widgets/Pager.tsx";
import { audience, serviceName } from "../wording.ts";
import { service } from "../workspace/files.ts";
import { Inheritance } from "./Inheritance.tsx";

const TAKE = 100;
const NAMES_SHOWN = 4;

/** The table of decisions, over the inheritance of the Service that is chosen in it. */
export function Decisions(): JSX.Element {
  const [{ search, skip }, setQuery] = useState({ search: "", skip: 0 });
  const { value: page } = useAnswer(() => ask("decisions", search, skip, TAKE), [search, skip]);
  const explained = useAnswer(() => ask("explain", service.value), [service.value]);
  const chosen = explained.value && serviceName(explained.value);
  const names = page?.items.map(serviceName) ?? [];
  const tabStop = names.find((name) => name === chosen) ?? names[0];

  const scroller = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const box = scroller.current;
    const row = box?.querySelector<HTMLElement>("tr.chosen");
    box?.scrollTo({ top: row ? row.offsetTop - box.clientHeight / 2 : 0 });
  }, [names[0], names.length, chosen === undefined]);

  return (
    <>
      <div class="toolbar">
        <input
          type="search"
          aria-label="Search the decisions"
          placeholder="Search names, clusters, reasons, guardrails"
          value={search}
          onInput={(event) => setQuery({ search: event.currentTarget.value, skip: 0 })}
        />
        {page && (
          <Pager
            of="Services"
            {...page}
            take={TAKE}
            onTurn={(to) => setQuery({ search, skip: to })}
          />
        )}
      </div>
      <div class="scroll decisions" ref={scroller}>
        <table aria-label="Decisions">
          <thead>
            <tr>
              <th>Service</th>
              <th>Cluster</th>
              <th>Exported</th>
              <th>Seen by</th>
              <th>Callers</th>
              <th>Guardrails</th>
            </tr>
          </thead>
          <tbody onKeyDown={(event) => followArrows(event, "button")}>
            {page?.items.map((decision) => {
              const name = serviceName(decision);
              const [isChosen, isTabStop] = [name === chosen, name === tabStop];
              return <Row key={name} {...{ decision, isChosen, isTabStop }} />;
            })}
          </tbody>
        </table>
        {page?.total === 0 && (
          <p class="empty">{search ? "No Service matches." : "The files have no Services."}</p>
        )}
      </div>
      <div class="scroll detail">
        {explained.error && <Failure text={explained.error} />}
        {explained.value && <Inheritance explanation={explained.value} />}
      </div>
    </>
  );
}

interface RowProps {
  decision: Decision;
  isChosen: boolean;
  isTabStop: boolean;
}

function Row({ decision, isChosen, isTabStop }: RowProps): JSX.Element {
  const { namespace, name, cluster, exported, reason, exportTo, decidedBy, limitedBy } = decision;
  const shown = exportTo.slice(0, NAMES_SHOWN).join(", ");
  const more = exportTo.length - NAMES_SHOWN;
  const from = ({ level }: Origin): string => `Set at the ${level} level`;
  return (
    <tr class={isChosen ? "chosen" : ""} onClick={() => (service.value = serviceName(decision))}>
      <th scope="row">
        <button aria-pressed={isChosen} tabIndex={isTabStop ? 0 : -1}>
          <span class="faint">{namespace}/</span>
          {name}
        </button>
      </th>
      <td>{cluster}</td>
      <td title={from(decidedBy.export)}>
        <span class={exported ? "yes" : "no"}>
          <Icon name={exported ? "leaves" : "lock"} /> {exported ? "Yes" : "No"}
        </span>{" "}
        <span class="faint">{reason}</span>
      </td>
      <td title={from(decidedBy.exportTo)}>
        {audience(shown) ?? shown} {more > 0 && <span class="faint">and {more} more</span>}
      </td>
      <td title={from(decidedBy.consumers)}>
        {decision.consumersRestricted ? "restricted" : <span class="faint">any</span>}
      </td>
      <td>
        {limitedBy.map((guardrail) => (
          <span class="guardrail">
            <Icon name="shield" /> {guardrail}
          </span>
        ))}
      </td>
    </tr>
  );
}
