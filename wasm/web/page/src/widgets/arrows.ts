// A group of buttons is one stop for the Tab key, and the arrow keys move within it.

/**
 * Moves the focus among the elements that match `selector`, and clicks the one that gets it. They
 * stand in rows of `columns`.
 */
export function followArrows(event: KeyboardEvent, selector: string, columns = 1): void {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const group = event.currentTarget as HTMLElement;
  const members = Array.from(group.querySelectorAll<HTMLElement>(selector));
  const at = members.indexOf(event.target as HTMLElement);
  const moves: Partial<Record<string, number>> = {
    ArrowLeft: at - 1,
    ArrowRight: at + 1,
    ArrowUp: at - columns,
    ArrowDown: at + columns,
    Home: 0,
    End: members.length - 1,
  };
  const to = moves[event.key];
  if (at < 0 || to === undefined) return;
  event.preventDefault();
  members[to]?.focus();
  members[to]?.click();
}
