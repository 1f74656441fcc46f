import type * as PipelineEngine from "./pipeline-engine";

/**
 * The pipeline engine, which is a file of its own in dist/ so that a program without pipelines never reads it. It is
 * loaded synchronously, so that a dataset's methods can refuse wrong options at once, and a run sees the current folder
 * of the moment when it was asked for.
 *
 * That file has its own copy of every module that it imports. The engine must therefore not import a module with state
 * that a process may have only once, such as the ids of calls. Whatever needs such state is behind its `Driver`.
 */
export function loadEngine(): typeof PipelineEngine {
  // eslint-disable-next-line @typescript-eslint/no-require-imports -- scripts/build.mjs leaves this call as it is.
  return require("./pipeline-engine.js") as typeof PipelineEngine;
}
