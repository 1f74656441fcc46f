import { codeOf } from "../base/thrown";
import { troupeError } from "../contracts/errors/errors";
import { relocatedPath } from "../contracts/programs";
import type * as PipelineEngine from "./pipeline-engine";

let engine: typeof PipelineEngine | undefined;

/**
 * The pipeline engine, which is a file of its own in dist/ so that a program without pipelines never reads it. It is
 * loaded synchronously, so that a dataset's methods can refuse wrong options at once, and a run sees the current folder
 * of the moment when it was asked for.
 *
 * That file has its own copy of every module that it imports. The engine must therefore not import a module with state
 * that a process may have only once, such as the ids of calls. Whatever needs such state is behind its `Driver`.
 */
export function loadEngine(): typeof PipelineEngine {
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- The build leaves this call as it is.
    engine ??= require(relocatedPath("pipeline-engine.js") ?? "./pipeline-engine.js") as typeof PipelineEngine;
    return engine;
  } catch (cause) {
    if (codeOf(cause) !== "MODULE_NOT_FOUND") throw cause;
    const message = `Troupe's files in ${__dirname} were removed while this process ran. Start it again.`;
    throw troupeError("FILE_NOT_FOUND", message, { cause });
  }
}
