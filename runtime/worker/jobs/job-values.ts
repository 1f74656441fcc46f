import { readIfThere } from "../../base/read-if-there";
import { troupeError } from "../../contracts/errors/errors";
import { sharedIdsOfCall } from "../../contracts/values/find-shared";
import { reachesInto } from "../../contracts/values/object-graph";
import type { SharedRef } from "../../contracts/values/shared-ref";
import { decodeValue, type ReviveHandle, type ReviveJob } from "../../contracts/values/value-reader";
import type { FindRef } from "../../contracts/values/value-writer";
import { homeClient } from "../../sdk/hosting";
import { inputPath, type JobOutcome, type JobPaths, parseJobFile, type StoredCall } from "../../storage/job-folder";
import { fileHoldsValue, readValueFile, valuePath } from "../../storage/value-file";

const reviveHandle: ReviveHandle = (ref) => homeClient().handle(ref);

/**
 * The shared values that a job was submitted with. Its folder keeps these for every attempt, and no others, so only these
 * may be written as references and read back as values.
 */
export class SubmittedValues {
  readonly #folder: string;
  readonly #inputs: string;
  readonly #ids: ReadonlySet<string>;
  readonly #decoded = new Map<string, unknown>();
  readonly #refs = new Map<unknown, SharedRef>();

  constructor(paths: JobPaths, call: StoredCall) {
    this.#folder = paths.values;
    this.#inputs = paths.inputs;
    this.#ids = sharedIdsOfCall(call);
  }

  /** Reads the job's arguments and checkpoint. A reference that the job was not submitted with stays a reference. */
  readonly revive: ReviveHandle = (ref) => {
    if (ref.kind !== "value" || !this.#ids.has(ref.id)) return reviveHandle(ref);
    if (this.#decoded.has(ref.id)) return this.#decoded.get(ref.id);
    const value = readValueFile(valuePath(this.#folder, ref.id), reviveHandle);
    this.#decoded.set(ref.id, value);
    this.#refs.set(value, ref);
    return value;
  };

  readonly refOf = (object: object): SharedRef | undefined => this.#refs.get(object);

  /** Reads the result of a job in the arguments, which the runtime has put into this job's folder. */
  readonly resultOf: ReviveJob = (id) => {
    const path = inputPath(this.#inputs, id);
    const bytes = readIfThere(path);
    if (!bytes) throw troupeError("JOB_NOT_FOUND", `The job takes the result of ${id}, which is not in ${path}.`);
    const outcome = parseJobFile(path, bytes, () => decodeValue(bytes, reviveHandle)) as JobOutcome;
    if (outcome.ok) return outcome.value;
    throw troupeError("JOB_FAILED", `The job takes the result of ${id}, but ${path} holds a failure.`);
  };

  /**
   * Finds the values that a checkpoint may refer to instead of copying them. A job may train its argument in place, and a
   * reference would then bring the next attempt the value as it once was. It may also hold a part of the value elsewhere,
   * as an optimizer holds a model's layers, and that part would come back as a separate copy.
   */
  refsFor(checkpoint: object): FindRef {
    return (object) => {
      const ref = this.refOf(object);
      if (!ref || !fileHoldsValue(valuePath(this.#folder, ref.id), object)) return undefined;
      return reachesInto(checkpoint, object) ? undefined : ref;
    };
  }
}
