import type { ComponentChildren } from "preact";
import { Icon, type IconName } from "./icons";

interface ButtonProps {
  icon?: IconName;
  /** The name of a button that shows no text. */
  label?: string;
  /** A tooltip that says more than the name. */
  hint?: string;
  look?: "primary" | "danger" | "outline";
  pressed?: boolean;
  disabled?: boolean;
  /** Without it, the button submits its form. */
  onClick?: () => unknown;
  children?: ComponentChildren;
}

export function Button({ icon, label, hint, look, pressed, disabled, onClick, children }: ButtonProps) {
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={`button ${look ?? ""} ${children ? "" : "square"}`}
      aria-label={label}
      aria-pressed={pressed}
      title={hint ?? label}
      disabled={disabled}
      onClick={onClick}
    >
      {icon && <Icon name={icon} />}
      {children && <span>{children}</span>}
    </button>
  );
}

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ComponentChildren }) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

export type Tone = "good" | "bad" | "busy" | "plain";

export const Badge = ({ tone, children }: { tone: Tone; children: ComponentChildren }) => (
  <span class={`badge ${tone}`}>{children}</span>
);
export const Dot = ({ tone }: { tone: Tone }) => <span class={`dot ${tone}`} />;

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

/** Moves the focus to what a view has just shown, unless the person is only passing through its tab. */
export function offerFocus(target: { focus(): void }): void {
  if (!browsing) target.focus();
}
