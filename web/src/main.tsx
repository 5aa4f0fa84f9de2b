import { render } from "preact";
import { connect, savedToken } from "./hub/connection";
import { followWorkspaces, wakeOnArrival } from "./hub/workspaces";
import { readAddress } from "./route";
import { App } from "./shell/app";

function arrive(): boolean {
  const token = readAddress();
  if (token) {
    wakeOnArrival();
    connect(token);
  }
  return Boolean(token);
}

if (!arrive() && savedToken()) connect(savedToken());
addEventListener("hashchange", arrive);
followWorkspaces();
render(<App />, document.body);
