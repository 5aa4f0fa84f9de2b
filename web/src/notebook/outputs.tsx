import { useSignal } from "@preact/signals";
import { Ansi } from "../output/ansi";
import { HtmlFrame } from "../output/html";
import { Markdown } from "../output/markdown";
import { useFollowEnd } from "../ui/hooks";
import { isObject, joinLines, stringify, type Json } from "./ipynb";

/** Where text is folded: after so many lines or characters from its start, and before as many at its end. */
const fold = { lines: 250, characters: 25_000 };

/** A traceback of more lines than this starts folded. */
const shortTraceback = 12;

function Text({ text, kind }: { text: string; kind: string }) {
  const folds = useSignal(1);
  const { ref, onScroll, release } = useFollowEnd<HTMLPreElement>();
  let [head, tail] = [0, text.length];
  for (let i = 0; i < fold.lines * folds.value && head < text.length; i++) head = text.indexOf("\n", head) + 1 || text.length;
  for (let i = 0; i < fold.lines && tail > 0; i++) tail = text.lastIndexOf("\n", tail - 2) + 1;
  [head, tail] = [Math.min(head, fold.characters * folds.value), Math.max(tail, text.length - fold.characters)];
  function unfold() {
    release();
    folds.value *= 4;
  }
  return (
    <pre ref={ref} onScroll={onScroll} class={`text ${kind}`}>
      <Ansi text={head < tail ? text.slice(0, head) : text} />
      {head < tail && (
        <>
          <button class="cut" onClick={unfold}>
            Show more of the {(tail - head).toLocaleString()} characters in between
          </button>
          <Ansi text={text.slice(tail)} />
        </>
      )}
    </pre>
  );
}

/** A data: address for the image in a bundle of forms. In an img element, SVG can run and load nothing. */
export function imageOf(data: unknown): string | undefined {
  if (!isObject(data)) return undefined;
  const type = ["image/png", "image/jpeg", "image/gif", "image/webp"].find((raster) => raster in data);
  if (type) return `data:${type};base64,${joinLines(data[type])}`;
  const svg = joinLines(data["image/svg+xml"]).replace(/\p{Surrogate}/gu, "");
  return svg ? `data:image/svg+xml,${encodeURIComponent(svg)}` : undefined;
}

function Rich({ data, metadata }: { data: Json; metadata: unknown }) {
  const [image, html, plain] = [imageOf(data), joinLines(data["text/html"]), joinLines(data["text/plain"])];
  const size = isObject(metadata) ? Object.values(metadata).find(isObject) : undefined;
  if (image)
    return <img src={image} alt={plain || "Image output"} width={typeof size?.width === "number" ? size.width : undefined} />;
  if (html) {
    return (
      <>
        <HtmlFrame html={html} />
        {/<script/i.test(html) && <p class="faint">This output holds scripts, which the console does not run.</p>}
      </>
    );
  }
  if ("text/markdown" in data) return <Markdown text={joinLines(data["text/markdown"])} />;
  if ("text/latex" in data) return <Markdown text={joinLines(data["text/latex"])} />;
  if ("application/json" in data) return <Text kind="value" text={stringify(data["application/json"], "  ")} />;
  return <Text kind="value" text={plain || `[${Object.keys(data).join(", ")}]`} />;
}

export function Output({ output }: { output: Json }) {
  if (output.output_type === "stream")
    return <Text kind={output.name === "stderr" ? "stderr" : "stdout"} text={joinLines(output.text)} />;
  if (output.output_type === "error") {
    const traceback = Array.isArray(output.traceback) ? output.traceback.map(joinLines).join("\n") : "";
    const headline = [joinLines(output.ename), joinLines(output.evalue).slice(0, 300)].filter(Boolean).join(": ");
    return (
      <details class="traceback" open={traceback.split("\n").length <= shortTraceback}>
        <summary>{headline}</summary>
        <Text kind="" text={traceback} />
      </details>
    );
  }
  return isObject(output.data) ? <Rich data={output.data} metadata={output.metadata} /> : null;
}
