// The one message that stands under the page's header.

import { signal } from "@preact/signals";

export interface Notice {
  tone: "info" | "error";
  /** Backticks mark code. */
  text: string;
  /** Each is a button, which also dismisses the notice. */
  actions?: Record<string, () => void>;
}

export const notice = signal<Notice | undefined>(undefined);

export function inform(text: string, actions?: Notice["actions"]): void {
  notice.value = { tone: "info", text, actions };
}

export function complain(text: string): void {
  notice.value = { tone: "error", text };
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
