import { hasCode, troupeError } from "../errors/errors";
import { isJob } from "./job-ref";
import { accessTo, type UnsettledCall } from "./shared-ref";

const MAX_STEPS = 12;

/** Thrown from deep in a value that is being encoded. Each level on the way out adds its step to the path. */
export class Refusal extends Error {
  readonly steps: string[] = [];

  /** The error for the user. `label` names the whole value. */
  toError(label: string): Error {
    const steps = this.steps.toReversed();
    return this.errorAt(label + steps.slice(0, MAX_STEPS).join("") + (steps.length > MAX_STEPS ? "…" : ""));
  }

  protected errorAt(path: string): Error {
    return troupeError(
      "NOT_SENDABLE",
      `${path} is ${this.message}, which cannot be copied. Use plain data or a handle.`,
    );
  }
}

class GoneRefusal extends Refusal {
  protected override errorAt(path: string): Error {
    return troupeError("VALUE_GONE", `${path}: ${this.message}`);
  }
}

class JobRefusal extends Refusal {
  protected override errorAt(path: string): Error {
    const advice = "Pass its jobId, or await its result().";
    return troupeError("NOT_SENDABLE", `${path} is a Job, which only another job can take as an argument. ${advice}`);
  }
}

export function withStep(error: unknown, step: string): unknown {
  if (error instanceof Refusal) error.steps.push(step);
  return error;
}

/** Has a call hold a shared value among its arguments, and refuses one that is gone. */
export function holdShared(shared: object, call: UnsettledCall): void {
  try {
    accessTo(shared)?.holdFor(call);
  } catch (error) {
    throw hasCode(error, "VALUE_GONE") ? new GoneRefusal((error as Error).message) : error;
  }
}

const OPAQUE_KINDS =
  /^(Promise|Weak(Map|Set|Ref)|FinalizationRegistry|SharedArrayBuffer|(Async)?Generator|.* Iterator|Intl\..*|WebAssembly\..*|Blob|File|Request|Response|Headers|FormData|Abort(Signal|Controller)|(Readable|Writable|Transform)Stream|CryptoKey|KeyObject|MessagePort|EventTarget)$/;

/** Refuses an object that keeps its content outside its properties, and so would arrive empty. */
export function refuseIfOpaque(value: object): void {
  if (isJob(value)) throw new JobRefusal();
  const kind = (value as { [Symbol.toStringTag]?: unknown })[Symbol.toStringTag];
  if (typeof kind === "string" && OPAQUE_KINDS.test(kind)) {
    throw new Refusal(`${/^[AEIO]/.test(kind) ? "an" : "a"} ${kind}`);
  }
}
