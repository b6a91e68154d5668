import type { JSX } from "preact";
import logo from "./logo.svg";
import { complain, inform, messageOf, notice } from "./notice.ts";
import { half } from "./view.ts";
import { Icon } from "./widgets/Icon.tsx";
import { Message } from "./widgets/Message.tsx";
import { download } from "./workspace/download.ts";
import { blank, exampleOf, examples } from "./workspace/examples.ts";
import { origin, snapshot } from "./workspace/files.ts";
import { discard, draft, open, openHome, openKept, replaceDraft } from "./workspace/keeping.ts";
import { kept } from "./workspace/menu.ts";
import { writeLink } from "./workspace/link.ts";
import { isUnstored } from "./workspace/storage.ts";

/** In the menu, it tells the title of edited files from the id of an example. */
const KEPT = "kept:";

export function Header(): JSX.Element {
  return (
    <header>
      <div class="masthead">
        <h1>
          <img src={logo} alt="" width="24" height="24" />
          exportgate <span>playground</span>
        </h1>
        <p class="tagline">Which Services leave a cluster, who can call them, and why.</p>
        <p class="privacy">
          <Icon name="lock" /> Nothing leaves your browser
        </p>
        <Chooser />
        <button class="paste" onClick={startBlank}>
          Paste your own
        </button>
        <div class="actions">
          <Discard />
          <button title="Save the files, with their paths, as a ZIP archive" onClick={download}>
            <Icon name="download" /> <span class="wide">Download</span>
          </button>
          <button class="primary" onClick={() => void share()}>
            <Icon name="link" /> <span class="wide">Share</span>
          </button>
        </div>
      </div>
      <Visit />
      <Unstored />
    </header>
  );
}

function startBlank(): void {
  open(blank, { kind: "new" });
  half.value = "files";
  requestAnimationFrame(() => document.querySelector<HTMLElement>(".files .cm-content")?.focus());
}

function Chooser(): JSX.Element {
  const { kind, id, title } = origin.value;
  const current = title ? KEPT + title : kind === "example" ? id : kind;
  const titles = [title, ...kept.value.map(({ from }) => from.title)].filter(
    (each) => each !== undefined,
  );
  const choose = ({ currentTarget: { value } }: { currentTarget: HTMLSelectElement }): void => {
    const example = exampleOf(value);
    if (example) open(example, { kind: "example", id: example.id });
    else if (value === "draft") openHome();
    else openKept(value.slice(KEPT.length));
  };
  return (
    <select aria-label="Files to show" value={current} onChange={choose}>
      {draft.value !== null && <option value="draft">Your draft</option>}
      {current === "link" && <option value="link">Shared link</option>}
      {current === "new" && <option value="new">New files</option>}
      {titles.length > 0 && (
        <optgroup label="In this browser tab">
          {titles.sort().map((each) => (
            <option key={each} value={KEPT + each}>
              {each}
            </option>
          ))}
        </optgroup>
      )}
      {[...new Set(examples.map((example) => example.group))].map((group) => (
        <optgroup key={group} label={group}>
          {examples
            .filter((example) => example.group === group)
            .map((example) => (
              <option value={example.id}>{example.title}</option>
            ))}
        </optgroup>
      ))}
    </select>
  );
}

function Discard(): JSX.Element | null {
  const { kind, title } = origin.value;
  if (kind !== "draft" && title === undefined) return null;
  const label = kind === "draft" ? "Discard the draft" : "Discard these files";
  return (
    <button class="quiet" aria-label={label} title={label} onClick={discard}>
      <Icon name="trash" />
    </button>
  );
}

async function share(): Promise<void> {
  let link: string;
  try {
    link = new URL(await writeLink(snapshot()), location.href).href;
  } catch (error) {
    complain(`The link to these files ${messageOf(error)}.`);
    return;
  }
  try {
    await navigator.clipboard.writeText(link);
    inform("Link copied. It holds every file, so whoever has it can read them.");
  } catch {
    // A page that is served without TLS has no clipboard.
    prompt("Copy this link. It holds every file, so whoever has it can read them.", link);
  }
}

/** Says that the files on the page are not the draft, where that matters. */
function Visit(): JSX.Element | null {
  const { kind, title } = origin.value;
  if (kind === "draft" || (draft.value === null && (!title || isUnstored.value))) return null;
  const what = {
    example: "This is an example",
    link: "This is a shared link",
    new: "These are new files",
  };
  return (
    <div class="visit">
      <Icon name="info" />
      <p>
        {draft.value === null
          ? "This browser will not store these files as your draft."
          : `${what[kind]}, apart from your draft.`}{" "}
        {title && !isUnstored.value && "Your changes last until you close this browser tab."}
      </p>
      {draft.value !== null && <button onClick={openHome}>Back to my draft</button>}
      {draft.value !== null && <button onClick={replaceDraft}>Make this my draft</button>}
    </div>
  );
}

function Unstored(): JSX.Element | null {
  if (!isUnstored.value) return null;
  return (
    <div class="visit unstored" role="alert">
      <Icon name="warning" />
      <p>
        <strong>Not stored.</strong> The files are too large for this browser, or its storage is
        off. A reload will lose your changes, so download them.
      </p>
    </div>
  );
}

export function Notices(): JSX.Element {
  const shown = notice.value;
  const dismiss = (then?: () => void) => (): void => {
    notice.value = undefined;
    then?.();
  };
  return (
    <aside class="notices" aria-label="Notices" aria-live="polite">
      {shown && (
        <div class={`notice ${shown.tone}`}>
          <Icon name={shown.tone} />
          <p>
            <Message text={shown.text} />
          </p>
          {Object.entries(shown.actions ?? {}).map(([label, action]) => (
            <button onClick={dismiss(action)}>{label}</button>
          ))}
          <button class="quiet" aria-label="Dismiss" onClick={dismiss()}>
            <Icon name="cross" />
          </button>
        </div>
      )}
    </aside>
  );
}
