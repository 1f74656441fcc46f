import type { SdkSpecifier } from "../contracts/bundle-host";
import * as data from "../data/batching";
import { processContext } from "../rpc/process-context";
import { trackRuns } from "../rpc/run";
import * as sdk from "../sdk";
import { hostBundles } from "../sdk/bundles";
import * as serve from "../sdk/deployments/serve";
import type { Workspace } from "../storage/workspace";

const SDK: Record<SdkSpecifier, unknown> = { troupe: sdk, "troupe/data": data, "troupe/serve": serve };

/** Makes this process one of Troupe's that can run bundles. `mainFile` is the program, where there is one. */
export function becomeHost({ root, stateFolder }: Workspace, mainFile?: string): void {
  // An editor's executable needed this to act as Node. Left in place, it would break any Electron app that user code starts.
  delete process.env.ELECTRON_RUN_AS_NODE;
  const isWorker = mainFile === undefined;
  processContext.home = { root, stateFolder, isWorker };
  hostBundles(
    root,
    (specifier) => {
      if (isWorker) trackRuns();
      return SDK[specifier];
    },
    mainFile,
  );
}
