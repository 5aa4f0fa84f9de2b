// Markdown as elements that are made one by one, so that no string is ever taken for markup.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { h, type ComponentChild } from "preact";
import { useMemo } from "preact/hooks";
import { isWebLink } from "./links";

/** Gives the data: address of an image that the text names, if it has one at hand. */
type Images = (href: string) => string | undefined;

const entities: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };
const plain = (text: string) => text.replace(/&(amp|lt|gt|quot|#39|nbsp);/g, (_, name: string) => entities[name] ?? "");

const link = (href: string, label: ComponentChild) =>
  isWebLink(href) ? (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {label}
    </a>
  ) : (
    label
  );

function draw(tokens: Token[] | undefined, images?: Images): ComponentChild[] {
  const row = (tag: string, cells: Tokens.TableCell[]) => (
    <tr>{cells.map((cell) => h(tag, { style: { textAlign: cell.align } }, draw(cell.tokens, images)))}</tr>
  );
  return ((tokens ?? []) as MarkedToken[]).map((token) => {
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
      case "image": {
        const source = token.href.startsWith("data:image/") ? token.href : images?.(token.href);
        return source ? <img src={source} alt={token.text} /> : link(token.href, `[image: ${token.text || token.href}]`);
      }
      case "text":
        return token.tokens ? draw(token.tokens, images) : plain(token.text);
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
      return draw(Lexer.lex(text), images);
    } catch {
      return <pre>{text}</pre>; // nested too deeply
    }
  }, [text]);
  return <div class="markdown">{content}</div>;
}
