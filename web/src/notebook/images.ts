// The images that a Markdown cell names: its attachments, and files of the tree.
import { parentOf, within } from "../format";
import { download } from "../hub/transfer";
import { isObject } from "./ipynb";
import type { Notebook } from "./notebook";
import { imageOf } from "./outputs";

const maxBytes = 16 << 20;

/** A blob: address would let an SVG run as the console, if it were opened in a tab. */
function dataAddress(content: Blob, path: string): Promise<string> {
  const reader = new FileReader();
  reader.readAsDataURL(new Blob([content], { type: /\.svg$/i.test(path) ? "image/svg+xml" : "image/png" })); // browsers tell rasters apart
  return new Promise((resolve) => (reader.onload = () => resolve(reader.result as string)));
}

export async function findImage({ place, path }: Notebook, attachments: unknown, href: string): Promise<string | undefined> {
  const attached = isObject(attachments) ? imageOf(attachments[href.replace(/^attachment:/, "")]) : undefined;
  if (attached !== undefined || /^([a-z][a-z+.-]*:|\/\/)/i.test(href)) return attached;
  try {
    const name = decodeURIComponent(href);
    await place.workspace.requireRunning();
    return await dataAddress(
      await download(place, place.normal(name.startsWith("/") ? name : within(parentOf(path), name)), maxBytes),
      name,
    );
  } catch {
    return undefined; // the text then shows its name
  }
}
