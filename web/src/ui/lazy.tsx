import { useSignal } from "@preact/signals";
import type { ComponentType } from "preact";
import { useEffect } from "preact/hooks";
import { Button, Empty } from "./controls";

/** A component that is loaded when it is first shown, which keeps the first view small. */
export function lazy<Props extends object>(load: () => Promise<ComponentType<Props>>): ComponentType<Props> {
  let known: ComponentType<Props> | undefined;
  return function Lazy(props) {
    const loaded = useSignal<ComponentType<Props> | "failed" | undefined>(known);
    useEffect(() => {
      load().then(
        (component) => (loaded.value = known = component),
        () => (loaded.value = "failed"),
      );
    }, [loaded]);
    const Loaded = loaded.value;
    if (Loaded !== "failed") return Loaded ? <Loaded {...props} /> : null;
    return (
      <Empty icon="warning" title="This part did not load">
        <p>The hub was out of reach, or has been upgraded since the page was opened.</p>
        <Button look="primary" onClick={() => location.reload()}>
          Reload
        </Button>
      </Empty>
    );
  };
}
