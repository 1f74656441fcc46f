import { existsSync, readFileSync } from "node:fs";
import { messageOf } from "../../base/thrown";
import type { Params } from "../../contracts/control";
import { CALL_BEGUN_KEY } from "../../contracts/debug/target";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import { type FailedCall, failedCallPath, readEnvironment, readSubmission, rebased } from "../../storage/job-folder";
import type { Workspace } from "../../storage/workspace";
import type { JobRecord } from "../store/records";
import { bundleOf } from "./code-freezer";
import type { Draft } from "./drafts";
import { readOutcome } from "./job-files";
import type { JobIndex } from "./job-index";

/** Finds a request that a deployment has failed. */
export type FindRequest = (id: string) => FailedCall;

export type FailureRef = Params<"jobs.debug">["failure"];

/** A job that repeats a failure, and the message of the failure's error where that is known. */
export interface Reproduction {
  readonly draft: Draft;
  readonly errorMessage: string | undefined;
}

/** Drafts jobs that repeat something: an earlier job, a failed request or a failed row. */
export class Reproductions {
  constructor(
    private readonly index: JobIndex,
    private readonly workspace: Workspace,
    private readonly findRequest: FindRequest,
  ) {}

  ofFailure(failure: FailureRef): Reproduction {
    if (failure.kind === "job") return this.#ofFailedJob(failure.id);
    const { env, envFile, ...call } =
      failure.kind === "request" ? this.findRequest(failure.id) : this.#failedRow(failure.id, failure.index);
    return {
      draft: {
        ...call,
        bundle: bundleOf(call.code, this.workspace),
        environment: env,
        label: "",
        options: { envFile },
      },
      errorMessage: call.scratch?.errorMessage,
    };
  }

  /**
   * A job with the same code, arguments, environment and options as this earlier job. With `keepsWork` it goes on from
   * that job's checkpoint and steps.
   */
  ofJob({ id, label, options, dependencies }: JobRecord, { keepsWork }: { keepsWork: boolean }): Draft {
    const paths = this.index.existingPaths(id);
    const submission = readSubmission(paths);
    const { code, args, scratch, maskedVariables } = submission;
    const cwd = rebased(submission.cwd, submission, this.workspace.root);
    const kept = (path: string): string | undefined => (keepsWork && existsSync(path) ? path : undefined);
    const files = {
      bundle: paths.bundle,
      environment: paths.environment,
      earlierValues: paths.values,
      earlierInputs: dependencies ? undefined : paths.inputs,
      checkpoint: kept(paths.checkpoint),
      steps: kept(paths.steps),
    };
    return { code, args, cwd, scratch, label, options, dependencies, maskedVariables, ...files };
  }

  #ofFailedJob(id: string): Reproduction {
    const record = this.index.get(id);
    const paths = this.index.paths(id);
    const outcome = readOutcome(paths);
    const thrown = outcome?.ok === false ? outcome.error : undefined;
    const error = hasCode(thrown, "LOAD_FAILED") ? (thrown as Error).cause : thrown;
    // A job on Ray has been given only the variables that were named, which are too few to run it on this machine.
    const environment = record.cluster
      ? { ...(process.env as Record<string, string>), ...readEnvironment(paths) }
      : paths.environment;
    // With the work that it has saved, the job comes to the failure as soon as its last attempt did.
    const draft = { ...this.ofJob(record, { keepsWork: true }), environment, repeats: record.repeats ?? id };
    return { draft, errorMessage: error === undefined ? draft.scratch?.errorMessage : messageOf(error) };
  }

  #failedRow(pipeline: string, index: number): FailedCall & Pick<Draft, "earlierValues"> {
    const folder = this.workspace.pipelineFolder(pipeline);
    const path = failedCallPath(folder, index);
    if (existsSync(path)) return { ...(JSON.parse(readFileSync(path, "utf8")) as FailedCall), earlierValues: folder };
    throw troupeError("SUBMISSION_FAILED", "This row is no longer kept. Run the pipeline again.");
  }
}

/**
 * The error may be caught on its way, to be thrown again or turned into a response, so the debugger has to stop at caught
 * throws too. The message tells the error from others. A request or row whose message is unknown stops at every throw
 * once its call has begun. Before that, frameworks throw and catch many errors as they load.
 */
export function stopConditionOf({ draft, errorMessage }: Reproduction): string | undefined {
  if (errorMessage !== undefined) return `(error?.message ?? error) === ${JSON.stringify(errorMessage)}`;
  return draft.scratch ? `globalThis[Symbol.for("${CALL_BEGUN_KEY}")] === true` : undefined;
}
