import type { JSX } from "preact";
import logo from "./logo.svg";
import { complain, inform, messageOf, notice } from "./notice.ts";
import { Icon } from "./widgets/Icon.tsx";
import { Message } from "./widgets/Message.tsx";
import { blank, examples } from "./workspace/examples.ts";
import { origin, snapshot } from "./workspace/files.ts";
import { hasDraft, open, openDraft, replaceDraft } from "./workspace/keeping.ts";
import { writeLink } from "./workspace/link.ts";
import { half } from "./view.ts";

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
        <button class="primary share" onClick={() => void share()}>
          <Icon name="link" /> Share
        </button>
      </div>
      <Visit />
    </header>
  );
}

function startBlank(): void {
  open(blank, { kind: "new" });
  half.value = "files";
  requestAnimationFrame(() => document.querySelector<HTMLElement>(".files .cm-content")?.focus());
}

function Chooser(): JSX.Element {
  const { kind, id } = origin.value;
  const current = kind === "example" ? id : kind;
  const choose = ({ currentTarget: select }: { currentTarget: HTMLSelectElement }): void => {
    const example = examples.find((each) => each.id === select.value);
    if (example) open(example, { kind: "example", id: example.id });
    else openDraft();
  };
  return (
    <select aria-label="Files to show" value={current} onChange={choose}>
      {hasDraft.value && <option value="draft">Your draft</option>}
      {kind === "link" && <option value="link">Shared link</option>}
      {kind === "new" && <option value="new">New files</option>}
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

/** Says that the files on the page are not the draft, where there is one. */
function Visit(): JSX.Element | null {
  const { kind, edited } = origin.value;
  if (kind === "draft" || !hasDraft.value) return null;
  const what = {
    example: "This is an example",
    link: "This is a shared link",
    new: "These are new files",
  };
  return (
    <div class="visit">
      <Icon name="info" />
      <p>
        {what[kind]}, apart from your draft.{" "}
        {edited && "Your changes last until you close this browser tab."}
      </p>
      <button onClick={openDraft}>Back to my draft</button>
      <button onClick={replaceDraft}>Make this my draft</button>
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
