import { didYouMean } from "../../base/nearest";
import { LOCAL } from "../../contracts/cluster/status";
import { troupeError } from "../../contracts/errors/errors";
import { formatTarget } from "../../contracts/target";
import type { ExportDescription } from "../../contracts/worker";
import type { ActorRecord } from "../store/records";
import { resourceNeedOf } from "../workers/placement";

/** A method name that is shorter than this resembles too many others to be taken for a misspelling. */
const MIN_MISSPELLING_LENGTH = 4;

/** Refuses an export that is not a class, and options that are each valid, but not together or not for this class. */
export function checkRecord(record: ActorRecord, { kind, methods }: ExportDescription): void {
  const target = formatTarget(record.code);
  if (kind !== "class") {
    const advice = kind === "function" ? " Run a function as a job, or with troupe.remote()." : "";
    throw troupeError(
      "INVALID_TARGET",
      `${target} is not a class, so it cannot be ${record.isFamily ? "a family" : "an actor"}.${advice}`,
    );
  }
  const error = conflictError(record) ?? invalidOptions(record, problemWithMethods(record, methods));
  if (error) throw error;
}

/** The error for options that do not go together, if the record has such. */
export function conflictError(record: ActorRecord): Error | undefined {
  return invalidOptions(record, conflictAmongOptions(record));
}

function invalidOptions({ code }: ActorRecord, problem: string | undefined): Error | undefined {
  return problem ? troupeError("INVALID_ARGUMENT", `Invalid options for ${formatTarget(code)}: ${problem}`) : undefined;
}

function conflictAmongOptions({ name, isFamily, options }: ActorRecord): string | undefined {
  if (name === undefined && options.getIfExists) return '"getIfExists" needs a "name".';
  if (name === undefined && options.durable) return '"durable" needs a "name", under which the state is kept.';
  const resourceNeed = resourceNeedOf(options);
  if (resourceNeed && options.shared) {
    return 'a "shared" actor has no process of its own, so it can have no "cluster" and reserve nothing.';
  }
  if (resourceNeed && resourceNeed.cluster !== LOCAL && options.durable) {
    return 'a "durable" actor stays on this machine, beside its state. Leave out "cluster".';
  }
  if (isFamily && options.lifetime === "owned") return "a family is always detached.";
  return undefined;
}

function problemWithMethods({ options }: ActorRecord, classMethods: readonly string[]): string | undefined {
  const unconfigured = classMethods.filter((method) => !options.methods?.[method]);
  for (const [method, { group }] of Object.entries(options.methods ?? {})) {
    // A method may also be a property, which only an instance has. So only a likely misspelling is refused.
    if (!classMethods.includes(method) && method.length >= MIN_MISSPELLING_LENGTH) {
      const advice = didYouMean(method, unconfigured);
      if (advice) return `"methods" names "${method}", which the class does not have.${advice}`;
    }
    if (group !== undefined && !Object.hasOwn(options.concurrencyGroups ?? {}, group)) {
      return `"methods.${method}" names the group "${group}", which "concurrencyGroups" does not declare.`;
    }
  }
  return undefined;
}
