import { baseName } from "../format";
import { openDocuments } from "../hub/document";
import { saveToDisk } from "../hub/transfer";
import { Button } from "../ui/controls";

/** Offers the edits that had not been saved when their workspace, or their tree, was deleted. */
export function Rescue({ workspace, tree }: { workspace?: string; tree?: string }) {
  const stranded = openDocuments.filter(
    ({ place, dirty }) => place.workspace.id === workspace && (tree ?? place.tree) === place.tree && dirty.value,
  );
  return (
    <>
      {stranded.map((document) => (
        <Button
          key={document}
          look="outline"
          icon="download"
          onClick={() => saveToDisk(baseName(document.path), new Blob([document.encode()]))}
        >
          Download your unsaved {document.path}
        </Button>
      ))}
    </>
  );
}
