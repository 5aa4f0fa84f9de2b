import { useEffect, useRef } from "preact/hooks";

/** TeX, typeset. Until KaTeX has loaded, or if it cannot read the formula, that is shown as text. */
export function Formula({ tex, display }: { tex: string; display: boolean }) {
  const host = useRef<HTMLSpanElement>(null);
  useEffect(() => {
    const element = host.current;
    if (!element) return;
    element.textContent = tex;
    import("katex")
      .then(({ render }) => render(tex, element, { displayMode: display, strict: false, maxSize: 50 }))
      .catch(() => (element.textContent = tex));
  }, [tex, display]);
  return <span ref={host} class={display ? "formula display" : "formula"} />;
}
