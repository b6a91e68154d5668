import type { JSX } from "preact";
import { number } from "../wording.ts";
import { Icon } from "./Icon.tsx";

interface Props {
  /** What is being paged through, in the plural. */
  of: string;
  skip: number;
  take: number;
  total: number;
  onTurn: (skip: number) => void;
}

/** Turns the pages of a long list. A short one gets none. */
export function Pager({ of, skip, take, total, onTurn }: Props): JSX.Element | null {
  if (total <= take && skip === 0) return null;
  const button = (icon: "previous" | "next", to: number): JSX.Element => {
    const isEnd = to < 0 || (icon === "next" && to >= total);
    // A button that became `disabled` would drop the keyboard's focus.
    return (
      <button
        type="button"
        class="quiet"
        aria-label={`${icon === "next" ? "Next" : "Previous"} ${of}`}
        aria-disabled={isEnd}
        onClick={isEnd ? undefined : () => onTurn(to)}
      >
        <Icon name={icon} />
      </button>
    );
  };
  return (
    <span class="pager">
      {button("previous", skip - take)}
      {number(skip + 1)}–{number(Math.min(skip + take, total))} of {number(total)}
      {button("next", skip + take)}
    </span>
  );
}
