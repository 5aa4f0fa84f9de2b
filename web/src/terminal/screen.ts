// An xterm.js terminal with the console's looks and keys.
import { FitAddon } from "@xterm/addon-fit";
import { Unicode11Addon } from "@xterm/addon-unicode11";
import { WebLinksAddon } from "@xterm/addon-web-links";
import { Terminal, type ITheme } from "@xterm/xterm";
import { openLink } from "../output/links";
import { theme } from "../ui/theme";

const colours = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
const apple = /Mac|iPhone|iPad/.test(navigator.userAgent);
const variable = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

function palette(): ITheme {
  const named = colours.flatMap((name, i): [string, string][] => [
    [name, variable(`ansi-${i}`)],
    [`bright${name.charAt(0).toUpperCase()}${name.slice(1)}`, variable(`ansi-${i + 8}`)],
  ]);
  return {
    ...Object.fromEntries(named),
    background: variable("page"),
    foreground: variable("text"),
    cursor: variable("accent"),
    cursorAccent: variable("page"),
    selectionBackground: variable("selection"),
  };
}

/** Returns false for the keys that are the browser's. As in VS Code, Ctrl-C copies if there is a selection. */
function clipboardKeys(terminal: Terminal, event: KeyboardEvent): boolean {
  if (apple || !event.ctrlKey || event.altKey || event.type !== "keydown") return true;
  const key = event.key.toLowerCase();
  if (key === "c" && (event.shiftKey || terminal.hasSelection())) {
    event.preventDefault();
    // eslint-disable-next-line @typescript-eslint/no-deprecated -- navigator.clipboard is missing over plain HTTP
    document.execCommand("copy");
    terminal.clearSelection();
    return false;
  }
  return !(key === "v" && (event.shiftKey || navigator.userAgent.includes("Windows")));
}

/** xterm.js scrolls only for a wheel. */
function scrollAtSwipe(terminal: Terminal, host: HTMLElement) {
  let lastY = 0;
  host.addEventListener("touchstart", ({ touches }) => (lastY = touches[0]?.clientY ?? 0), { passive: true });
  host.addEventListener(
    "touchmove",
    (event) => {
      const touch = event.touches[0];
      if (!touch || event.touches.length > 1) return;
      const lineHeight = host.clientHeight / terminal.rows;
      const lines = Math.trunc((lastY - touch.clientY) / lineHeight);
      lastY -= lines * lineHeight;
      terminal.scrollLines(lines);
    },
    { passive: true },
  );
}

export function openScreen(host: HTMLElement) {
  const terminal = new Terminal({
    allowProposedApi: true,
    fontFamily: variable("mono"),
    fontSize: 13,
    lineHeight: 1.2,
    scrollback: 5000,

    linkHandler: { activate: (_, url) => openLink(url), hover: (_, url) => (host.title = url), leave: () => (host.title = "") },
  });
  const fitter = new FitAddon();
  terminal.loadAddon(fitter);
  terminal.loadAddon(new Unicode11Addon());
  terminal.loadAddon(new WebLinksAddon((_, url) => openLink(url)));
  terminal.unicode.activeVersion = "11";
  terminal.attachCustomKeyEventHandler((event) => clipboardKeys(terminal, event));
  const unsubscribe = theme.subscribe(() => queueMicrotask(() => (terminal.options.theme = palette())));
  terminal.open(host);
  scrollAtSwipe(terminal, host);
  return {
    terminal,
    fit: () => {
      const size = host.offsetParent ? fitter.proposeDimensions() : undefined;
      // The hub follows a screen up to this size.
      if (size?.cols) terminal.resize(Math.min(size.cols, 500), Math.min(size.rows, 200));
    },
    close: () => {
      unsubscribe();
      terminal.dispose();
    },
  };
}

/** The size that a terminal would have in an element, so that a shell's first prompt is drawn for it. */
export function measure(area: HTMLElement): { cols: number; rows: number } {
  const host = area.appendChild(Object.assign(document.createElement("div"), { className: "screen" }));
  const { terminal, fit, close } = openScreen(host);
  fit();
  const { cols, rows } = terminal;
  close();
  host.remove();
  return { cols, rows };
}
