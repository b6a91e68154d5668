// A CodeMirror for YAML. Its colours are the page's, so it follows light and dark.

import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { searchKeymap } from "@codemirror/search";
import { EditorState } from "@codemirror/state";
import type { Extension, Text } from "@codemirror/state";
import { EditorView, highlightSpecialChars, keymap, lineNumbers } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import type { Place } from "exportgate";

const colours = HighlightStyle.define([
  { tag: tags.definition(tags.propertyName), color: "var(--code-key)" },
  { tag: [tags.string, tags.labelName, tags.typeName], color: "var(--code-string)" },
  { tag: tags.comment, color: "var(--faint)", fontStyle: "italic" },
  { tag: [tags.meta, tags.punctuation], color: "var(--faint)" },
]);

/** The Tab key is left unbound, so that the keyboard can always leave the editor. */
export function yamlState(
  text: string,
  label: string,
  onChange: (text: string) => void,
  more: Extension = [],
): EditorState {
  return EditorState.create({
    doc: text,
    extensions: [
      more,
      lineNumbers(),
      highlightSpecialChars(),
      history(),
      keymap.of([...defaultKeymap, ...historyKeymap, ...searchKeymap]),
      yaml(),
      syntaxHighlighting(colours),
      EditorView.lineWrapping,
      EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
      EditorView.updateListener.of((update) => {
        if (update.docChanged) onChange(update.state.doc.toString());
      }),
    ],
  });
}

/** Where a place is in the editor, which counts UTF-16 units where the core counts code points. */
export function rangeOf(doc: Text, place: Place): { from: number; to: number } {
  const line = doc.line(Math.min(place.line, doc.lines));
  const after = (start: number, codePoints: number): number => {
    let at = start;
    for (let left = codePoints; left > 0 && at < line.length; left--) {
      at += (line.text.codePointAt(at) ?? 0) > 0xffff ? 2 : 1;
    }
    return at;
  };
  const from = after(0, place.column - 1);
  const to = place.length === 0 ? line.length : after(from, place.length);
  return { from: line.from + from, to: line.from + to };
}
