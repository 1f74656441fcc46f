import { isClass } from "../../contracts/actors/classes";
import { batchStageOptions, DEFAULT_RETRIES } from "../../contracts/data/options";
import type { StageInfo } from "../../contracts/data/status";
import { troupeError } from "../../contracts/errors/errors";
import type { ErrorOptions, StageOptions } from "../../contracts/options/types";
import { type CodeRef, targetName } from "../../contracts/target";
import { encodeValue } from "../../contracts/values/value-writer";
import { readEnvFile } from "../../storage/env-file";
import type { TaskRunner } from "../driver";
import type { Transform } from "../plan";
import type { Step } from "./task";

/** Where a step runs: a closure in the caller, an exported function on the pool, an exported class as actors. */
export type StagePlace = StageInfo["place"];

/** A transform whose code has been frozen. */
export interface FrozenStep {
  readonly step: Pick<Step, "name" | "code">;
  readonly transform: Transform;
}

/** A frozen step whose place is known. */
export interface PlacedStep extends FrozenStep {
  readonly step: Step;
  readonly place: StagePlace;
  /** The variables of the step's `envFile`, as it was when the run began. */
  readonly fileEnv?: Record<string, string> | undefined;
}

export interface StepContext {
  readonly id: string;
  /** The run's options, which apply to a step that does not set its own. */
  readonly runOptions: ErrorOptions;
  /** The workspace's root. */
  readonly root: string;
  readonly tasks: TaskRunner;
  readonly signal: AbortSignal;
}

/** Bundles a transform's code, and runs none of it. */
export async function freezeStep(transform: Transform, tasks: TaskRunner): Promise<FrozenStep> {
  const { kind, work } = transform;
  const code = await tasks.freeze(work);
  const name = code ? targetName(code) : (work as { name: string }).name || kind;
  return { step: { name, code }, transform };
}

/** Freezes a transform's code, finds out where it can run, and refuses the options that make no sense there. */
export async function prepareStep(
  transform: Transform,
  { id, runOptions, root, tasks, signal }: StepContext,
): Promise<PlacedStep> {
  const { kind, work, options } = transform;
  const { code, name } = (await freezeStep(transform, tasks)).step;
  if (!code && (options.gpus || options.memoryGb)) {
    throw troupeError(
      "INVALID_ARGUMENT",
      `${name} is a closure, which runs in this process and reserves nothing. Export it.`,
    );
  }

  if (!code && options.envFile !== undefined) {
    throw troupeError(
      "INVALID_ARGUMENT",
      `${name} is a closure, which runs in this process and cannot have an "envFile" of its own. Export it.`,
    );
  }

  const rules = errorRules(options, runOptions);
  const newOptions = newOptionsOf({ ...options, ...rules });
  if (code && newOptions.length > 0) await tasks.checkOptions(newOptions);
  const fileEnv = options.envFile === undefined ? undefined : readEnvFile(root, options.envFile);
  // The top level of the export's file may need the variables already.
  const hasClass = typeof work === "function" ? isClass(work) : await tasks.isClass(code as CodeRef, signal, fileEnv);
  const { batchSize, format } = batchStageOptions.withDefaults(options);
  const step: Step = {
    id,
    kind,
    name,
    code,
    location: transform.location,
    args: code && (hasClass || options.args) ? encodeValue(options.args ?? [], "args") : undefined,
    batchSize: kind === "mapBatches" ? batchSize : 1,
    format,
    ...rules,
  };
  if (!code) return { step, transform, place: "caller" };
  return { step, transform, place: hasClass ? "actors" : "pool", fileEnv };
}

/** The names of the options that a worker of the first release does not know. */
function newOptionsOf(options: StageOptions): string[] {
  const names = (["backoff", "rate", "inFlight", "timeoutS", "envFile"] as const).filter((name) => name in options);
  return options.retries === -1 ? [...names, "retries"] : names;
}

/** A step that sets its own `onError` takes nothing from the run's options, not even the run's `retries`. */
function errorRules(own: ErrorOptions, ofRun: ErrorOptions): Pick<Step, "skips" | "retries" | "backoff"> {
  const inherited = own.onError ? {} : ofRun;
  const onError = own.onError ?? inherited.onError;
  const retries = own.retries ?? inherited.retries ?? (onError === "retry" ? DEFAULT_RETRIES : 0);
  const backoff = own.backoff ?? inherited.backoff;
  return { skips: onError === "skip", retries, ...(backoff && { backoff }) };
}
