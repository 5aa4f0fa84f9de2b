import { useSignal } from "@preact/signals";
import { connect, refusal, status } from "../hub/connection";
import { wakeOnArrival } from "../hub/workspaces";
import { Button } from "../ui/controls";
import { Logo } from "../ui/icons";

export function SignIn() {
  const token = useSignal("");
  function submit(event: Event) {
    event.preventDefault();
    wakeOnArrival();
    connect(token.value.trim());
  }
  return (
    <main class="sign-in">
      <form onSubmit={submit}>
        <h1 class="brand">
          <Logo />
          sandhub
        </h1>
        <p>
          Open the address that <code>sandhub serve</code> printed, or paste a token. The hub keeps its own in the file{" "}
          <code>token</code> of its data directory.
        </p>
        <label class="field">
          Token
          <input
            type="password"
            required
            autofocus
            autocomplete="off"
            value={token}
            onInput={(event) => (token.value = event.currentTarget.value)}
          />
        </label>
        {status.value === "refused" && (
          <p class="problem" role="alert">
            {refusal}
          </p>
        )}
        <Button look="primary">Connect</Button>
      </form>
    </main>
  );
}
