import type { Terminal } from "@xterm/xterm";
import { coalesce } from "../coalesce";
import { fromBase64 } from "../format";
import { hasCode, type HubEvent } from "../hub/connection";
import type * as wire from "sandhub/wire";
import type { Place } from "../hub/workspace";
import { report } from "../ui/notices";

/** How much of the log comes back as scrollback. */
const replayBytes = 256 << 10;
/** How much output may wait to be drawn. It bounds how long the screen runs on after Ctrl-C. */
const backlogBytes = 256 << 10;
const pictureMs = 100;
const alternateScreen = "\x1b[?1049h";
/** What a terminal sends by itself: answers to queries, and reports of the focus. */
const automatic = /^\x1b(\[[?>]?[\d;]*([cnRt]|\$y)|\[[IO]|[P\]].+)$/s;

/**
 * Joins a terminal on the page to a process's. Any number of pages can share the process: the one that
 * typed last sets the size, and alone answers the process's queries, never those in replayed output.
 */
export class Link {
  /** Where the output that the terminal was given ends. Undefined if the screen must be rebuilt. */
  #offset?: number;
  #replaying = false;
  #driving: boolean;
  #attached = false;
  /** The size that the process is known to have. */
  #size = "";
  /** This page's calls that the feed has yet to show, which tells them from other clients'. */
  readonly #own = new Map<string, number>();

  constructor(
    private readonly place: Place,
    private readonly id: string,
    private readonly terminal: Terminal,
    private readonly options: { fresh: boolean; drives: boolean; fit: () => void },
  ) {
    this.#offset = options.fresh ? 0 : undefined;
    this.#driving = options.drives;
    terminal.onData((data) => this.#type(data));
    terminal.onBinary((data) => this.#send("process_write", { data: btoa(data), encoding: "base64" }).catch(report));
  }

  /** Shows the process's output until it exits, or the connection is lost. It can be called again. */
  async follow(signal: AbortSignal): Promise<wire.Ending> {
    this.#own.clear();
    const unlisten = this.place.workspace.listen((activity) => this.#notice(activity));
    try {
      for (let known = this.#offset === 0; ; known = false) {
        if (!known) await this.#catchUp(signal);
        const ending = await this.#attach(signal);
        if (ending) return ending;
        await this.#rideOut(signal);
      }
    } finally {
      unlisten();
    }
  }

  /** Returns undefined if output came faster than it could be drawn. */
  async #attach(signal: AbortSignal): Promise<wire.Ending | undefined> {
    const behind = new AbortController();
    let backlog = 0;
    const onEvent = (event: HubEvent) => {
      if (event.event === "gap" || backlog > backlogBytes) behind.abort();
      else if (event.event === "output") {
        const size = event.bytes.length;
        backlog += size;
        this.#offset = event.next;
        this.terminal.write(event.bytes, () => (backlog -= size));
      }
    };
    this.#attached = true;
    this.resize();
    try {
      const options = { signal: AbortSignal.any([signal, behind.signal]), onEvent };
      return await this.place.call("process_attach", { id: this.id, since: this.#offset }, options);
    } catch (error) {
      if (behind.signal.aborted) return undefined;
      throw error;
    } finally {
      this.#attached = false;
    }
  }

  /** While a flood lasts, shows pictures of the screen. None of the flood is then in the way of a key or its answer. */
  async #rideOut(signal: AbortSignal) {
    for (let last = this.#offset ?? 0; ;) {
      await this.place.workspace.requireRunning();
      const screen = await this.place.call("process_screen", { id: this.id, redraw: true }, { signal });
      if (screen.next - last <= replayBytes) return;
      last = screen.next;
      this.#offset = undefined;
      this.#replaying = true;
      await this.#redraw(screen.redraw ?? "");
      await new Promise((resume) => setTimeout(resume, pictureMs));
    }
  }

  /** Brings the terminal to the process's present screen, with as much before it as is worth drawing. */
  async #catchUp(signal: AbortSignal) {
    const screen = await this.place.call("process_screen", { id: this.id, redraw: true }, { signal });
    const continues = this.#offset !== undefined && screen.next - this.#offset <= replayBytes;
    const since = continues ? (this.#offset ?? 0) : Math.max(0, screen.next - replayBytes);
    const missed = await this.#read(since, screen.next, signal);
    const whole = missed.length === Math.max(0, screen.next - since);
    this.#replaying = true;
    this.#offset = Math.max(since, screen.next);
    this.#adopt(screen);
    // A reset in the stream, unlike Terminal.reset, waits for what was written before it.
    if (!continues || !whole) void this.#write("\x18\x1bc");
    await this.#write(missed);
    if (!whole || (!continues && (since > 0 || !this.#shows(screen.text)))) await this.#redraw(screen.redraw ?? "");
    this.#replaying = false;
  }

  async #read(since: number, to: number, signal: AbortSignal): Promise<Uint8Array> {
    if (to <= since) return new Uint8Array();
    const output = await this.place.call(
      "process_output",
      { id: this.id, since, max_bytes: to - since, encoding: "base64" },
      { signal },
    );
    return fromBase64(output.stdout).subarray(0, Math.max(0, to - since - output.dropped));
  }

  /** Replaces the screen, and keeps the scrollback. Beneath an editor, it keeps the shell's screen too. */
  #redraw(codes: string) {
    const keep = this.terminal.buffer.active.type === "alternate" && codes.startsWith(alternateScreen);
    return this.#write(`\x18\x1b[?1049l${keep ? "" : "\x1b[!p\x1b[H\x1b[2J"}${codes}`);
  }

  #shows(text: string): boolean {
    const buffer = this.terminal.buffer.active;
    const lines = Array.from(
      { length: this.terminal.rows },
      (_, row) => buffer.getLine(buffer.baseY + row)?.translateToString() ?? "",
    );
    const trimmed = (screen: string) => screen.replace(/ +$/gm, "").trimEnd();
    return trimmed(lines.join("\n")) === trimmed(text);
  }

  #write(data: string | Uint8Array) {
    // xterm.js takes an empty write for the end of its queue, so a NUL, which draws nothing, stands in.
    return new Promise<void>((drawn) => this.terminal.write(data.length > 0 ? data : "\0", drawn));
  }

  #type(data: string) {
    if (automatic.test(data)) {
      if (this.#driving && !this.#replaying) this.#send("process_write", { data }).catch(() => undefined);
      return;
    }
    if (!this.#driving) {
      this.#driving = true;
      this.resize();
    }
    this.#send("process_write", { data }).catch((error: unknown) => {
      if (!hasCode(error, "conflict")) report(error); // that the process has ended is on show
    });
  }

  #send<T extends "process_write" | "process_resize">(tool: T, input: Omit<wire.ToolTable[T]["input"], "id">) {
    this.#own.set(tool, (this.#own.get(tool) ?? 0) + 1);
    return this.place.call(tool, { ...input, id: this.id } as wire.ToolTable[T]["input"]);
  }

  #notice({ tool, summary, error }: wire.Activity) {
    if (summary !== this.id || (tool !== "process_write" && tool !== "process_resize")) return;
    const own = this.#own.get(tool) ?? 0;
    if (own > 0) this.#own.set(tool, own - 1);
    else if (!error && tool === "process_write") this.#driving = false;
    else if (!error) this.#followSize();
  }

  #adopt({ cols, rows }: wire.Screen) {
    this.#size = `${cols}x${rows}`;
    this.terminal.resize(cols, rows);
  }

  readonly #followSize = coalesce(async () => {
    this.#driving = false;
    const screen = this.#attached ? await this.place.call("process_screen", { id: this.id }).catch(() => undefined) : undefined;
    if (screen) this.#adopt(screen);
  }, 0);

  /** Takes over the size, as typing does. */
  claim(): void {
    this.#driving = true;
    this.resize();
  }

  /** Fits the process's terminal to the page, if this page drives it. The hub does not keep resizes in order. */
  readonly resize = coalesce(async () => {
    if (!this.#driving || !this.#attached) return;
    this.options.fit();
    const { cols, rows } = this.terminal;
    if (this.#size === `${cols}x${rows}`) return;
    this.#size = `${cols}x${rows}`;
    await this.#send("process_resize", { cols, rows }).catch((error: unknown) => {
      if (hasCode(error, "forbidden")) this.#followSize();
    });
  }, 20);
}
