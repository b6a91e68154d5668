import type { Place, Related } from "exportgate";
import type { JSX } from "preact";
import { jumpTo } from "../view.ts";
import { baseName } from "../wording.ts";
import { Icon } from "./Icon.tsx";

/** One of the core's messages, with what it has between backticks set as code. */
export function Message({ text }: { text: string }): JSX.Element {
  return (
    <>{text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code>{part}</code> : part))}</>
  );
}

export function Failure({ text }: { text: string }): JSX.Element {
  return (
    <p class="failure" role="alert">
      <Icon name="error" />
      <span>
        <Message text={text} />
      </span>
    </p>
  );
}

export function shortPlace({ file, line }: Place): string {
  return `${baseName(file)}:${line}`;
}

export function PlaceLink({ place }: { place: Place }): JSX.Element {
  const title = `Go to line ${place.line} of ${place.file}`;
  return (
    <button type="button" class="place" title={title} onClick={() => jumpTo(place)}>
      {shortPlace(place)}
    </button>
  );
}

/** The rules behind an answer, each with the way to its line. */
export function Reasons({ reasons }: { reasons: readonly Related[] }): JSX.Element | null {
  if (reasons.length === 0) return null;
  return (
    <ul class="reasons">
      {reasons.map((reason) => (
        <li>
          <Message text={reason.message} /> <PlaceLink place={reason} />
        </li>
      ))}
    </ul>
  );
}
