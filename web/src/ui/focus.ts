// Who gets the keyboard. A view may offer to take it, but only the person moves it away from where they type.

/** The tab that the arrow keys have reached, for as long as it has the focus. */
let browsing: HTMLElement | undefined;

/** Lets the arrow keys, Home and End move through a tablist. */
export function moveAmongTabs(event: KeyboardEvent): void {
  const tabs = [...(event.currentTarget as HTMLElement).querySelectorAll<HTMLElement>("[role=tab]")];
  const at = tabs.indexOf(event.target as HTMLElement);
  const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % tabs.length, Home: 0, End: -1 }[event.key];
  if (at < 0 || to === undefined) return;
  event.preventDefault();
  tabs.at(to)?.focus();
  browsing = tabs.at(to);
  browsing?.addEventListener("blur", () => (browsing = undefined), { once: true });
  browsing?.click();
}

function isTyping(): boolean {
  const focused = document.activeElement;
  return focused !== null && focused.matches("input, textarea, [contenteditable=true]") && focused.checkVisibility();
}

/** Moves the focus to what a view has just shown, unless the person is typing, or only passing through its tab. */
export function offerFocus(target: { focus(): void }): void {
  if (!browsing && !isTyping()) target.focus();
}
