import { baseName } from "../format";
import type { Document } from "../hub/document";
import { Button } from "../ui/controls";
import { ask } from "../ui/dialog";

/** Says why a document is not saved, and offers the ways out. */
export function SaveTrouble({ document, onCopied }: { document: Document; onCopied: (path: string) => void }) {
  function saveCopy() {
    ask({
      title: "Save a copy",
      field: { label: "Path", value: document.path.replace(/((?<=[^/])\.\w+)?$/, "-copy$&") },
      action: "Save",
      async run(path) {
        await document.saveCopy(path);
        onCopied(path);
      },
    });
  }
  if (!document.loaded.value || !(document.conflict.value || document.problem.value)) return null;
  return (
    <div class="banner" role="alert">
      <p>
        {document.problem.value ||
          `Someone else has changed ${baseName(document.path)} since you opened it. Your edits are not saved.`}
      </p>
      <Button look="outline" onClick={saveCopy}>
        Save a copy
      </Button>
      {document.conflict.value && (
        <Button look="outline" hint="Drop your edits" onClick={() => document.revert()}>
          Take theirs
        </Button>
      )}
      {document.conflict.value ? (
        <Button look="outline" hint="Drop their change" onClick={() => document.save(true)}>
          Overwrite
        </Button>
      ) : (
        <Button look="outline" onClick={() => (document.dirty.value ? document.save() : document.revert())}>
          Try again
        </Button>
      )}
    </div>
  );
}
