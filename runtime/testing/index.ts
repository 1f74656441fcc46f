// The entry point of `troupe/testing`. Its types are in api.ts.
import { isolateProcess } from "../sdk/tools/isolation";

export { testActor } from "./test-actor";

// The code under test may call `connect()`, also while it is imported.
isolateProcess();
