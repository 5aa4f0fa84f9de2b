import { useSignal } from "@preact/signals";
import { baseName } from "../format";
import type { Document, Trouble } from "../hub/document";
import { Comparison } from "../output/diff";
import { Button } from "../ui/controls";
import { ask } from "../ui/dialog";
import { attempt } from "../ui/notices";

interface TroubleProps {
  document: Document;
  onCopied: (path: string) => void;
}

/** Why a document cannot be opened, if that is known. */
export function reasonOf({ trouble }: Document): string | undefined {
  return trouble.value && "message" in trouble.value ? trouble.value.message : undefined;
}

function explain(trouble: Trouble, { path, dirty }: Document): string {
  if (trouble.kind === "conflict")
    return `Someone else has changed ${baseName(path)} since you opened it. Your edits are not saved.`;
  if (trouble.kind === "gone")
    return `${baseName(path)} was moved or deleted.${dirty.value ? " Your edits are still here." : ""}`;
  return trouble.message;
}

function Banner({ document, trouble, onCopied }: TroubleProps & { trouble: Trouble }) {
  const theirs = useSignal<string | undefined>(undefined);
  function saveCopy() {
    ask({
      title: "Save a copy",
      field: { label: "Path", value: document.path.replace(/((?<=[^/])\.\w+)?$/, "-copy$&") },
      action: "Save",
      async run(path) {
        await document.saveAs(document.place.normal(path));
        onCopied(document.path);
      },
    });
  }
  async function compare() {
    theirs.value = theirs.value === undefined ? await document.theirs() : undefined;
  }
  const { kind } = trouble;
  const apart = kind === "conflict" || kind === "gone";
  return (
    <>
      <div class="banner" role="alert">
        <p>{explain(trouble, document)}</p>
        {kind === "conflict" && (
          <Button look="outline" pressed={theirs.value !== undefined} onClick={attempt(compare)}>
            Compare
          </Button>
        )}
        <Button look="outline" needs="write" onClick={saveCopy}>
          Save a copy
        </Button>
        {apart && (
          <Button look="outline" hint="Drop your edits" onClick={() => document.revert()}>
            {kind === "gone" ? "Let it go" : "Take theirs"}
          </Button>
        )}
        {apart ? (
          <Button look="outline" needs="write" hint="Write what you see to the file" onClick={() => document.save(true)}>
            {kind === "gone" ? "Put it back" : "Overwrite"}
          </Button>
        ) : (
          <Button look="outline" onClick={() => (document.dirty.value ? document.save() : document.revert())}>
            Try again
          </Button>
        )}
      </div>
      {theirs.value !== undefined && (
        <div class="comparison">
          <Comparison title="Theirs on the left, yours on the right" before={theirs.value} after={document.encode()} />
        </div>
      )}
    </>
  );
}

/** Says why a document is not saved, and offers the ways out. */
export function SaveTrouble({ document, onCopied }: TroubleProps) {
  const trouble = document.trouble.value;
  if (!document.loaded.value || !trouble) return null;
  return <Banner key={trouble.kind} document={document} trouble={trouble} onCopied={onCopied} />;
}
