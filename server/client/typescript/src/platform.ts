// What differs between Node and browsers. "#platform" is node.ts or browser.ts.
import type { SandhubError } from "./errors.js";

/** `url` has no slash at its end. */
export interface Address {
  url: string;
  token: string;
}

export interface Socket {
  send(text: string): void;
  /** No listener is called after it. */
  close(): void;
  /** Stops or resumes reading, where that is possible. */
  setPaused(paused: boolean): void;
  /** How many bytes wait to be sent. */
  unsent(): number;
}

export interface SocketListeners {
  open(): void;
  message(frame: string | Uint8Array): void;
  /** It is the last to be called, and is also called if the socket never opens. */
  close(why: SandhubError): void;
}

export type Bytes = ReadableStream<Uint8Array<ArrayBuffer>>;

export interface LocalFiles {
  /** Calls `send` with a file's bytes and its mode, or with a directory as a tar archive. */
  read(path: string, send: (content: Bytes, mode?: number) => Promise<unknown>): Promise<void>;
  writeFile(path: string, content: Bytes, mode: number): Promise<void>;
  writeDirectory(path: string, archive: Bytes): Promise<void>;
}

export interface Platform {
  variable(name: string): string | undefined;
  /** Returns the hub that runs on a data directory, or says why there is none. */
  localHub(dataDir?: string): Promise<Address | string>;
  dial(address: Address, listeners: SocketListeners): Socket;
  localFiles(): Promise<LocalFiles>;
}

export const socketUrl = ({ url }: Address): string => `ws${url.slice("http".length)}/v1/ws?frames=binary`;
