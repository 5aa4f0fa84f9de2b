/** Addresses in output are hostile: only those of the web may be followed. */
export const isWebLink = (url: string): boolean => /^https?:\/\//i.test(url);

export function openLink(url: string): void {
  if (isWebLink(url)) open(url, "_blank", "noopener,noreferrer");
}
