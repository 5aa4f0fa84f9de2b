import { useSignal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { useNear } from "../ui/hooks";
import { theme } from "../ui/theme";
import { openLink } from "./links";

const maxHeight = 1200;

/** The only way in which HTML from a sandbox is shown: in a frame with no origin. */
export function HtmlFrame({ html }: { html: string }) {
  const frame = useRef<HTMLIFrameElement>(null);
  const place = useRef<HTMLDivElement>(null);
  const near = useNear(place);
  const height = useSignal(24);
  const send = () => frame.current?.contentWindow?.postMessage({ html, theme: theme.peek() }, "*");
  useEffect(send, [html, theme.value]);
  useEffect(() => {
    function hear({ source, data }: MessageEvent<{ height?: unknown; link?: unknown } | null>) {
      if (source !== frame.current?.contentWindow) return;
      if (typeof data?.height === "number" && data.height > 0) height.value = Math.min(Math.ceil(data.height), maxHeight);
      if (typeof data?.link === "string") openLink(data.link);
    }
    addEventListener("message", hear);
    return () => removeEventListener("message", hear);
  }, []);
  return (
    <div ref={place} class="html">
      {near && (
        <iframe ref={frame} title="HTML output" sandbox="allow-scripts" src="frame.html" height={height.value} onLoad={send} />
      )}
    </div>
  );
}
