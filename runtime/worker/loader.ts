import type { SdkSpecifier } from "../contracts/bundle-host";
import * as data from "../data/batching";
import { isSupervised, type ProcessRole, setProcessRole } from "../rpc/process-role";
import { trackRuns } from "../rpc/run";
import * as sdk from "../sdk";
import { hostBundles } from "../sdk/bundles";
import * as serve from "../sdk/deployments/serve";

const SDK: Record<SdkSpecifier, unknown> = { troupe: sdk, "troupe/data": data, "troupe/serve": serve };

/** Makes this process one of Troupe's that can run bundles. `mainFile` is the program, where there is one. */
export function becomeHost(role: Exclude<ProcessRole, { kind: "guest" }>, mainFile?: string): void {
  // An editor's executable needed this to act as Node. Left in place, it would break any Electron app that user code starts.
  delete process.env.ELECTRON_RUN_AS_NODE;
  setProcessRole(role);
  hostBundles(
    role.home.root,
    (specifier) => {
      if (isSupervised()) trackRuns();
      return SDK[specifier];
    },
    mainFile,
  );
}
