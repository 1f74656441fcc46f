// The entry point of `troupe/testing`. Its types are in api.ts.
import { isolateProcess } from "../sdk/tools/test-setup";
import { setTestKit } from "../sdk/under-test/test-kit";
import { kit } from "./directory";

export { testActor } from "./test-actor";

// The code under test may call `connect()`, also while it is imported.
isolateProcess();
setTestKit(kit);
