// Runs inside the sandboxed frame that shows HTML output. The frame's policy lets no other script run.

addEventListener("message", (event: MessageEvent<{ html: string; theme: string }>) => {
  if (event.source !== parent) return;
  const output = new DOMParser().parseFromString(`<body>${event.data.html}`, "text/html");
  // These can lead the browser to another host in ways that the policy does not cover.
  for (const element of output.querySelectorAll("meta, link, base, iframe, frame, object, embed")) element.remove();
  document.documentElement.dataset.theme = event.data.theme;
  document.body.replaceChildren(...output.body.childNodes);
});

addEventListener("click", (event) => {
  const link = (event.target as Element).closest("a, area");
  if (!link) return;
  event.preventDefault();
  parent.postMessage({ link: link.getAttribute("href") }, "*");
});

addEventListener("DOMContentLoaded", () => {
  new ResizeObserver(() => {
    const scrollbar = innerHeight - document.documentElement.clientHeight;
    parent.postMessage({ height: document.body.scrollHeight + scrollbar }, "*");
  }).observe(document.body);
});
