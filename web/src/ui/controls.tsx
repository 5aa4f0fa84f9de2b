import type { ComponentChildren } from "preact";
import type { Tool } from "../hub/connection";
import { may, readOnly } from "../hub/rights";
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
  /** It is disabled for a token that may not call this. */
  needs?: Tool;
  /** Without it, the button submits its form. */
  onClick?: () => unknown;
  children?: ComponentChildren;
}

export function Button({ icon, label, hint, look, pressed, disabled, needs, onClick, children }: ButtonProps) {
  const forbidden = needs !== undefined && !may(needs);
  const why = readOnly.value ? "This token is read-only" : "This token may not do this";
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={`button ${look ?? ""} ${children ? "" : "square"}`}
      aria-label={label}
      aria-pressed={pressed}
      title={forbidden ? why : (hint ?? label)}
      disabled={forbidden || disabled}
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
