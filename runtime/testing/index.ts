// The entry point of `troupe/testing`.
import { isolateProcess } from "../sdk/isolation";

export { testActor } from "./test-actor";
export type { TestActor, TestActorOptions, TestClock, TestSocket } from "./types";

// The code under test may call `connect()`, also while it is imported.
isolateProcess();
