import { didYouMean } from "../../base/nearest";
import type { ActorInfo } from "../../contracts/actors/status";
import { LOCAL } from "../../contracts/cluster/status";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import { fromWireError } from "../../contracts/errors/wire-error";
import { FAMILY_ADDRESS } from "../../contracts/system-methods";
import { formatTarget, targetName } from "../../contracts/target";
import type { ActorIdentity } from "../../contracts/values/handle-ref";
import type { ExportDescription } from "../../contracts/worker";
import { fileNameFor, type Workspace } from "../../storage/workspace";
import type { ActorRecord } from "../store/records";
import { resourceNeedOf } from "../workers/placement";
import type { ActorSpec, SupervisedActor } from "./supervised-actor";

// What follows from an actor's record.

/** Refuses options that are each valid, but not together or not for this class. */
export function checkRecord(
  { code, name, isFamily, options }: ActorRecord,
  { kind, methods }: ExportDescription,
): void {
  const refuse = (problem: string): never => {
    throw troupeError("INVALID_ARGUMENT", `Invalid options for ${formatTarget(code)}: ${problem}`);
  };
  if (kind !== "class") {
    const advice = kind === "function" ? " Run a function as a job, or with troupe.remote()." : "";
    throw troupeError("INVALID_TARGET", `${formatTarget(code)} is not a class, so it cannot be an actor.${advice}`);
  }
  if (name === undefined && options.getIfExists) refuse('"getIfExists" needs a "name".');
  if (name === undefined && options.durable) refuse('"durable" needs a "name", under which the state is kept.');
  const place = resourceNeedOf(options);
  if (place && options.shared) {
    refuse('a "shared" actor has no process of its own, so it can have no "cluster" and reserve nothing.');
  }
  if (place && place.cluster !== LOCAL && options.durable) {
    refuse('a "durable" actor stays on this machine, beside its state. Leave out "cluster".');
  }
  if (isFamily && options.lifetime === "owned") refuse("a family is always detached.");
  for (const [method, { group }] of Object.entries(options.methods ?? {})) {
    // A method may also be a property, which only an instance has. So only a likely misspelling is refused.
    const advice = methods.includes(method)
      ? ""
      : didYouMean(
          method,
          methods.filter((other) => !options.methods?.[other]),
        );
    if (advice && method.length > 3) refuse(`"methods" names "${method}", which the class does not have.${advice}`);
    if (group !== undefined && !Object.hasOwn(options.concurrencyGroups ?? {}, group)) {
      refuse(`"methods.${method}" names the group "${group}", which "concurrencyGroups" does not declare.`);
    }
  }
}

export function specOf(record: ActorRecord, workspace: Workspace): ActorSpec {
  const { id, name, namespace, isFamily, code, args, options } = record;
  const { maxConcurrency, concurrencyGroups, methods, maxTaskRetries, retryExceptions, maxPendingCalls, env, envFile } =
    options;
  const shared = options.shared === true && !isFamily;
  return {
    id,
    subject: subjectOf(record),
    row: `actor/${id}`,
    host: {
      role: isFamily ? "family" : "actor",
      address: isFamily ? FAMILY_ADDRESS : id,
      name,
      namespace,
      code,
      args,
      rules: { maxConcurrency, concurrencyGroups, methods },
      journal: options.durable && name !== undefined ? journalOf(workspace, namespace, name, isFamily) : undefined,
      sleepAfterS: options.sleepAfterS ?? 60,
    },
    policy: { maxTaskRetries, retryExceptions, maxPendingCalls, methods },
    environment: { env, envFile },
    shared,
    place: resourceNeedOf(options),
    outlivesNode: options.maxRestarts !== 0,
    log: logOf(record),
    maxRestarts: options.maxRestarts ?? (options.durable || isFamily ? -1 : 0),
  };
}

/** State is kept by name and not by id, so that it passes to the next actor of that name. */
export function journalOf(workspace: Workspace, namespace: string, name: string, isFamily: boolean): string {
  return workspace.path("actors", `${fileNameFor(namespace, name)}.${isFamily ? "family" : "actor"}.journal`);
}

export function subjectOf({ id, code, name, isFamily }: ActorRecord): string {
  return name === undefined ? `Actor ${targetName(code)} (${id})` : `${isFamily ? "Family" : "Actor"} "${name}"`;
}

/** Actors of one name write to one log, so a successor's also shows why its predecessor ended. A log is a process's. */
export function logOf({ id, name, namespace, isFamily, code, options }: ActorRecord): string {
  if (options.shared && !isFamily) return `shared-${fileNameFor(code.file)}`;
  return `actor-${name === undefined ? id : fileNameFor(namespace, name)}`;
}

export function identityOf({ id, name, code, options }: ActorRecord): ActorIdentity {
  return { id, label: name ?? targetName(code), maxPendingCalls: options.maxPendingCalls };
}

export function infoOf(record: ActorRecord, actor: SupervisedActor | undefined): ActorInfo {
  const { id, name, namespace, isFamily, code, options, death } = record;
  const error = death && fromWireError(death.error);
  const report = death ? undefined : actor?.report;
  return {
    id,
    name: name ?? null,
    namespace,
    target: formatTarget(code),
    state: death || !actor ? "DEAD" : actor.state,
    pid: actor?.pid ?? null,
    node: actor?.node ?? null,
    methods: actor?.methods ?? [],
    durable: options.durable === true,
    shared: options.shared === true || isFamily,
    restarts: actor?.restarts ?? 0,
    lastCrash: actor?.lastCrash?.reason ?? "",
    mailbox: report?.mailbox ?? 0,
    members: isFamily ? (report?.members ?? { awake: 0, total: 0 }) : null,
    warning: report?.warning ?? "",
    message: error ? error.message.replace(/^.*? is dead: /s, "") : (actor?.message ?? ""),
    location: error instanceof TroupeError ? error.location : undefined,
    hasRun: death?.hasRun ?? actor?.hasRun ?? false,
  };
}
