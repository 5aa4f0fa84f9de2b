// One file: its editor or its picture, and what can be done to it.
import { search, searchKeymap } from "@codemirror/search";
import { highlightActiveLine, keymap, lineNumbers } from "@codemirror/view";
import { useEffect, useMemo } from "preact/hooks";
import { Editor } from "../editor/editor";
import { reasonOf, SaveTrouble } from "../editor/saving";
import { baseName, bytes } from "../format";
import { download, saveToDisk } from "../hub/transfer";
import { go } from "../route";
import { Button, Empty } from "../ui/controls";
import { ask } from "../ui/dialog";
import { attempt } from "../ui/notices";
import type { OpenFile } from "./file";

const extensionOf = (path: string) => baseName(path).replace(/.*\./s, "").toLowerCase();

function Picture({ content, path }: { content: Blob; path: string }) {
  const source = useMemo(() => URL.createObjectURL(content), [content]);
  useEffect(() => () => URL.revokeObjectURL(source), [source]);
  return (
    <div class="picture">
      <img src={source} alt={baseName(path)} />
    </div>
  );
}

export function Content({ file }: { file: OpenFile }) {
  const { path } = file;
  const binary = file.binary.value;
  function onChange(text: string) {
    file.text.value = text;
    file.edited();
  }
  if (!file.loaded.value) {
    return reasonOf(file) ? (
      <Empty icon="warning" title="This file cannot be opened">
        <p>{reasonOf(file)}</p>
      </Empty>
    ) : null;
  }
  if (binary && /^(png|jpe?g|gif|webp|avif|bmp|ico)$/.test(extensionOf(path))) return <Picture content={binary} path={path} />;
  if (binary) {
    return (
      <Empty icon="file" title="This file is not UTF-8 text">
        <p>Download it to see its {bytes(binary.size)}.</p>
      </Empty>
    );
  }
  const extensions = () => [lineNumbers(), highlightActiveLine(), search({ top: true }), keymap.of(searchKeymap)];
  return (
    <>
      <SaveTrouble document={file} onCopied={(copy) => go({ file: copy })} />
      <Editor
        text={file.text.value}
        language={extensionOf(path)}
        label={`Content of ${path}`}
        onChange={onChange}
        extensions={extensions}
      />
    </>
  );
}

export function FileActions({ file }: { file: OpenFile }) {
  const { place, path } = file;
  function discard() {
    ask({ title: `Discard your edits to ${baseName(path)}?`, action: "Discard", danger: true, run: () => file.revert() });
  }
  return (
    <>
      {path.endsWith(".ipynb") && (
        <Button icon="notebook" label="Open as a notebook" onClick={() => go({ view: "notebook", notebook: path })} />
      )}
      <Button
        icon="download"
        label="Download"
        onClick={attempt(async () => saveToDisk(baseName(path), await download(place, path)))}
      />
      {file.dirty.value && <Button onClick={discard}>Discard</Button>}
      {file.loaded.value && !file.binary.value && (
        <Button
          look={file.dirty.value ? "primary" : "outline"}
          hint="Save (Ctrl-S)"
          disabled={!file.dirty.value}
          onClick={() => file.save()}
        >
          {file.dirty.value ? "Save" : "Saved"}
        </Button>
      )}
    </>
  );
}
