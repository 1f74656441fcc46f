import { mendExecPath } from "../base/node-executable";
import type { SdkSpecifier } from "../contracts/bundle-host";
import { isSupervised, type ProcessRole, setProcessRole } from "../rpc/process-role";
import { trackRuns } from "../rpc/run";
import { hostBundles, SDK_MODULES } from "../sdk/hosting";
import { maskSecretsOf } from "../storage/known-secrets";
import { followInstall } from "./follow-install";

/** Gives this process its role, and makes it able to run bundles. `mainFile` is the program under `troupe run`. */
export function becomeHost(role: Exclude<ProcessRole, { kind: "guest" }>, mainFile?: string): void {
  // An editor's executable needed this to act as Node. Left in place, it would break any Electron app that user code
  // starts.
  delete process.env.ELECTRON_RUN_AS_NODE;
  mendExecPath();
  setProcessRole(role);
  maskSecretsOf(role.home.root);
  // A job on a cluster has programs of its own, which may be of another version than the runtime's.
  if (role.kind === "worker" || (role.kind === "job" && !role.job.isOnCluster)) followInstall(role.home.stateFolder);
  hostBundles(role.home.root, importSdk, mainFile);
}

function importSdk(specifier: SdkSpecifier): unknown {
  // Code that imports the SDK can make calls and ask for `currentActor()`, and both of those need runs.
  if (isSupervised()) trackRuns();
  return SDK_MODULES[specifier];
}
