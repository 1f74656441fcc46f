import type { SdkSpecifier } from "../contracts/bundle-host";
import * as data from "../data/batching";
import * as serve from "./deployments/serve";
import * as sdk from "./index";

// All that a process which hosts user code needs of the SDK. Files in `runtime/worker/` import the SDK only from here.

export { hostBundles, loadExport, loadExports } from "./bundles";
export { homeClient } from "./connect";
export { type Callable, callableOf, perform } from "./jobs/callable";
export { filesOf } from "./jobs/job";
export { exportsOfLoaded } from "./loaded-modules";
export { resolveTarget } from "./targets";

/** What a bundle gets when it imports `troupe` or one of its subpaths. */
export const SDK_MODULES: Record<SdkSpecifier, unknown> = { troupe: sdk, "troupe/data": data, "troupe/serve": serve };
