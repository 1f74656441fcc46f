// The entry point of dist/pipeline-engine.js. Code outside this folder reaches these names through `loadEngine()`.
//
// A `Dataset` is a plan (plan.ts). The process that calls it, the driver, runs that plan and only reports to the runtime:
//
// 1. `PipelineRun` cuts the plan into segments, at each `limit` and `shuffle`.
// 2. `planStages` fuses each segment's steps into stages, and says where each stage runs.
// 3. A source (formats/) finds the boundaries of records without parsing them, and gives parts that say where their
//    bytes lie. So the costly parsing happens in whichever process runs the first stage.
// 4. `runTask` reads a part, applies a stage's steps and encodes the result, in a pool worker or in the driver alike.
//    What comes of one part is a block. A `PacedStage` keeps its blocks in the driver, and sends out single calls.
// 5. `PartialOutput` journals how each part was cut, and its hash, so that a rerun can cut its input in the same way and
//    tell which parts it has done.

export { Batcher } from "./batching/batcher";
export { runPlan } from "./execute/pipeline-run";
export { toColumns } from "./execute/row-values";
export { callStep, timedOut } from "./execute/step-call";
export { StepFunctions } from "./execute/step-functions";
export { runTask } from "./execute/task";
export { savedWorkOf, writePlan } from "./execute/write";
export { rowsFormatOf, writeRows } from "./execute/write-rows";

// `Dataset` takes its option sets from here too. Building their schemas would otherwise slow the start of every program.
export {
  batchesOptions,
  batchStageOptions,
  runOptions,
  shuffleOptions,
  stageOptions,
  writeOptions,
} from "../contracts/data/options";
export { readOptions } from "../contracts/data/read-options";
