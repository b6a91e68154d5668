import { lintGutter, lintKeymap, setDiagnostics } from "@codemirror/lint";
import type { Diagnostic } from "@codemirror/lint";
import type { EditorState, Text } from "@codemirror/state";
import { EditorView, highlightActiveLine, keymap, placeholder } from "@codemirror/view";
import type { JSX } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { evaluation, isBehind } from "../evaluation/current.ts";
import type { Evaluation } from "../evaluation/evaluator.ts";
import { destination } from "../view.ts";
import { active, edit, files, generation } from "../workspace/files.ts";
import type { TextFile } from "../workspace/snapshot.ts";
import { rangeOf, yamlState } from "./yaml.ts";

/** The editor of the active file. Each file keeps its own selection and undo history. */
export function Editor(): JSX.Element {
  const host = useRef<HTMLDivElement>(null);
  const view = useMemo(() => new EditorView(), []);
  // By the file as it was last seen here: one that was changed from outside starts afresh.
  const states = useMemo(() => new WeakMap<TextFile, EditorState>(), [generation.value]);
  const shown = useRef<TextFile>();
  const file = files.value.find((each) => each.name === active.value);

  useEffect(() => {
    host.current?.append(view.dom);
  }, []);

  useEffect(() => {
    const wanted = files.value.find((each) => each.name === active.value);
    if (!wanted || wanted === shown.current) return;
    if (shown.current) states.set(shown.current, view.state);
    shown.current = wanted;
    const onChange = (text: string): void => {
      const changed = { name: wanted.name, text };
      shown.current = changed;
      edit(files.value.map((each) => (each.name === changed.name ? changed : each)));
    };
    const more = [
      lintGutter(),
      keymap.of(lintKeymap),
      highlightActiveLine(),
      placeholder("Paste or type Kubernetes manifests, or drop files here."),
    ];
    view.setState(states.get(wanted) ?? yamlState(wanted.text, "Manifests", onChange, more));
    view.dispatch({
      effects: EditorView.scrollIntoView(view.state.selection.main, { y: "center" }),
    });
  }, [file]);

  useEffect(() => {
    // Until the evaluation has caught up, the editor moves the old underlines along with the text.
    if (!evaluation.value || isBehind.value) return;
    const found = diagnostics(evaluation.value, active.value, view.state.doc);
    view.dispatch(setDiagnostics(view.state, found));
  }, [evaluation.value, active.value]);

  useEffect(() => {
    if (!destination.value) return;
    const { from, to } = rangeOf(view.state.doc, destination.value);
    destination.value = undefined;
    view.focus();
    view.dispatch({
      selection: { anchor: from, head: to },
      effects: EditorView.scrollIntoView(from, { y: "center" }),
    });
  }, [destination.value]);

  return <div class="editor" id="editor" role="tabpanel" aria-label={active.value} ref={host} />;
}

function diagnostics({ problems, tests }: Evaluation, file: string, doc: Text): Diagnostic[] {
  const failures = tests.flatMap((test) => test.failures);
  return [
    ...problems,
    ...failures.map((each) => ({ ...each, severity: "error" as const, code: "test", help: "" })),
  ]
    .filter((problem) => problem.file === file)
    .map((problem) => ({
      ...rangeOf(doc, problem),
      severity: problem.severity,
      source: problem.code,
      message: problem.help ? `${problem.message}\n${problem.help}` : problem.message,
    }));
}
