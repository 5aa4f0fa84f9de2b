// Markdown as elements that are made one by one, so that no string is ever taken for markup.
import { useSignal } from "@preact/signals";
import { decodeHTMLStrict } from "entities/decode";
import { Marked, type MarkedToken, type Token, type TokenizerExtension, type Tokens } from "marked";
import { h, type ComponentChild } from "preact";
import { useEffect, useMemo } from "preact/hooks";
import { Formula } from "./formula";
import { isWebLink } from "./links";

/** Gives the data: address of an image that the text names, if it can get one. */
export type Images = (href: string) => Promise<string | undefined>;

interface FormulaToken {
  type: "formula";
  raw: string;
  tex: string;
  display: boolean;
}

const displayFormula = /^\$\$([^]{1,20000}?)\$\$|^(\\begin\{([a-z]+\*?)\}[^]{1,20000}?\\end\{\3\})/;
/** A digit after the second dollar makes both of them prices. */
const inlineFormula = /^\$((?:\\.|[^\\$\n]){1,2000})\$(?!\d)/;

function formulaAt(text: string, inline: boolean): FormulaToken | undefined {
  const display = displayFormula.exec(text);
  const found = display ?? (inline ? inlineFormula.exec(text) : null);
  return found ? { type: "formula", raw: found[0], tex: found[1] ?? found[2] ?? "", display: display !== null } : undefined;
}

const formulas: TokenizerExtension[] = [
  { name: "formula", level: "block", tokenizer: (text) => formulaAt(text, false) },
  {
    name: "formula",
    level: "inline",
    start: (text) => /\$|\\begin\{/.exec(text)?.index,
    tokenizer: (text) => formulaAt(text, true),
  },
];
const reader = new Marked({ extensions: formulas });

const link = (href: string, label: ComponentChild) =>
  isWebLink(href) ? (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  ) : (
    label
  );

function Image({ token: { href, text }, images }: { token: Tokens.Image; images?: Images }) {
  const found = useSignal<string | undefined>(undefined);
  useEffect(() => void images?.(href).then((address) => (found.value = address)), [href, images]);
  const source = href.startsWith("data:image/") ? href : found.value;
  return source ? <img src={source} alt={text} /> : <>{link(href, `[image: ${text || href}]`)}</>;
}

function draw(tokens: Token[] | undefined, images?: Images): ComponentChild[] {
  const row = (tag: string, cells: Tokens.TableCell[]) => (
    <tr>{cells.map((cell) => h(tag, { style: { textAlign: cell.align } }, draw(cell.tokens, images)))}</tr>
  );
  return ((tokens ?? []) as (MarkedToken | FormulaToken)[]).map((token) => {
    switch (token.type) {
      case "heading":
        return h(`h${token.depth}`, {}, draw(token.tokens, images));
      case "paragraph":
        return <p>{draw(token.tokens, images)}</p>;
      case "blockquote":
      case "strong":
      case "em":
      case "del":
        return h(token.type, {}, draw(token.tokens, images));
      case "br":
      case "hr":
        return h(token.type, {});
      case "code":
        return <pre>{token.text}</pre>;
      case "codespan":
        return <code>{token.text}</code>;
      case "list": {
        const items = token.items.map((item) => <li>{draw(item.tokens, images)}</li>);
        return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
      }
      case "checkbox":
        return token.checked ? "☑ " : "☐ ";
      case "table":
        return (
          <table>
            <thead>{row("th", token.header)}</thead>
            <tbody>{token.rows.map((cells) => row("td", cells))}</tbody>
          </table>
        );
      case "link":
        return link(token.href, draw(token.tokens, images));
      case "image":
        return <Image key={token.href} token={token} images={images} />;
      case "formula":
        return <Formula tex={token.tex} display={token.display} />;
      case "text":
        return token.tokens ? draw(token.tokens, images) : decodeHTMLStrict(token.raw);
      case "escape":
        return token.text;
      case "space":
      case "def":
        return null;
      default:
        return token.raw;
    }
  });
}

export function Markdown({ text, images }: { text: string; images?: Images }) {
  const content = useMemo(() => {
    try {
      return draw(reader.lexer(text), images);
    } catch {
      return <pre>{text}</pre>; // nested too deeply
    }
  }, [text, images]);
  return <div class="markdown">{content}</div>;
}
