/// <reference lib="esnext.disposable" preserve="true" />
import type { Connection } from "./connection.js";
import type { HubEvent } from "./request.js";

/** Past this many unread events, the hub is made to wait. */
const maxUnread = 32;

/** The events of a call. Leaving a loop over them cancels the call. It has a connection to itself, so a slow reader slows nothing else. */
export class Stream<Item, Result> implements AsyncIterable<Item> {
  readonly #answer: Promise<Result>;
  #unread: Item[] = [];
  #isRead = false;
  #isClosed = false;
  #ended = false;
  #wake: (() => void) | undefined;
  #onBackedUp: (() => void) | undefined;
  /** Resolves once the hub has had to wait for the reader. */
  readonly backedUp = new Promise<void>((resolve) => (this.#onBackedUp = resolve));

  /** `select` returns undefined for an event to leave out. The stream closes the connection. */
  constructor(
    private readonly connection: Connection,
    start: (onEvent: (event: HubEvent) => void) => Promise<Result>,
    select: (event: HubEvent) => Item | undefined,
  ) {
    this.#answer = start((event) => {
      const item = select(event);
      if (item && this.#unread.push(item) > maxUnread) {
        connection.setPaused(true);
        this.#onBackedUp?.();
      }
      this.#wake?.();
    }).finally(async () => {
      await connection.close();
      this.#ended = true;
      this.#wake?.();
    });
    this.#answer.catch(() => undefined); // the loop or result reports it
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Item, void> {
    this.#isRead = true;
    try {
      while (!this.#ended || this.#unread.length > 0) {
        const items = this.#unread;
        this.#unread = [];
        this.connection.setPaused(false);
        if (items.length === 0) await new Promise<void>((resolve) => (this.#wake = resolve));
        yield* items;
      }
      if (!this.#isClosed) await this.#answer;
    } finally {
      await this.close();
    }
  }

  /** Returns the call's result. Unless a loop reads the events, it discards them. */
  async result(): Promise<Result> {
    if (!this.#isRead) {
      const events = this[Symbol.asyncIterator]();
      while (!(await events.next()).done);
    }
    return this.#answer;
  }

  /** Cancels the call, and ends a loop over its events. */
  close(): Promise<void> {
    this.#isClosed = true;
    return this.connection.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
