import type { Limits } from "../../runtime/storage/state/limits";

/** With these, a few commits make a tall tree, and a checkpoint or a compaction takes a step for every two changes. */
export const TINY_LIMITS: Limits = {
  nodeItems: 3,
  unsavedChanges: 5,
  checkpointBytes: 300,
  compactionBytes: 100,
  stepCost: 2000,
};
