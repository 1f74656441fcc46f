import type { SdkSpecifier } from "../contracts/bundle-host";
import { isSupervised, type ProcessRole, setProcessRole } from "../rpc/process-role";
import { trackRuns } from "../rpc/run";
import { hostBundles, SDK_MODULES } from "../sdk/hosting";

/** Gives this process its role, and makes it able to run bundles. `mainFile` is the program under `troupe run`. */
export function becomeHost(role: Exclude<ProcessRole, { kind: "guest" }>, mainFile?: string): void {
  // An editor's executable needed this to act as Node. Left in place, it would break any Electron app that user code
  // starts.
  delete process.env.ELECTRON_RUN_AS_NODE;
  setProcessRole(role);
  hostBundles(role.home.root, importSdk, mainFile);
}

function importSdk(specifier: SdkSpecifier): unknown {
  // Code that imports the SDK can make calls and ask for `currentActor()`, and both of those need runs.
  if (isSupervised()) trackRuns();
  return SDK_MODULES[specifier];
}
