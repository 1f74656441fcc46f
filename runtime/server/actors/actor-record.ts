import { resolve } from "node:path";
import { actorOrFamilyOptions } from "../../contracts/actors/options";
import type { ActorInfo } from "../../contracts/actors/status";
import type { CrashInfo } from "../../contracts/condition";
import type { TroupeError } from "../../contracts/errors/errors";
import { reasonOf, withoutLogTail } from "../../contracts/errors/explanation";
import { fromWireError } from "../../contracts/errors/wire-error";
import { environmentOptions } from "../../contracts/options/common";
import { FAMILY_ADDRESS } from "../../contracts/system-methods";
import { formatTarget, targetName } from "../../contracts/target";
import type { ActorIdentity } from "../../contracts/values/handle-ref";
import { fileNameFor, type Workspace } from "../../storage/workspace";
import { actorCommand } from "../../views/command-lines";
import { rowId } from "../../views/row-ids";
import { isDeclared } from "../declarations";
import type { Services } from "../services";
import type { ActorRecord } from "../store/records";
import { variablesError } from "../unresolved";
import { resourceNeedOf } from "../workers/placement";
import type { ActorSpec } from "./actor-spec";
import { conflictError } from "./check-record";
import type { RegisteredActor } from "./directory";
import { journalOfRecord } from "./journals";

// What follows from an actor's record: its spec, its log, its name in messages and its status.

/**
 * An actor's worker and its callers each get all of these options, and read the ones that concern them. The environment
 * is left out, because it may hold secrets.
 */
const forwardedOptions = actorOrFamilyOptions.omit("env", "envFile");

const NO_CRASHES: CrashInfo = { restarts: 0, lastCrash: "", lastCrashAtMs: null };

export function specOf(record: ActorRecord, workspace: Workspace): ActorSpec {
  const { id, name, namespace, isFamily, code, args, options } = record;
  const forwarded = forwardedOptions.withDefaults(forwardedOptions.select(options));
  const defaultMaxRestarts = options.durable || isFamily ? -1 : actorOrFamilyOptions.defaults.maxRestarts;
  return {
    id,
    subject: subjectOf(record),
    row: rowId.actor(id),
    host: {
      role: isFamily ? "family" : "actor",
      address: isFamily ? FAMILY_ADDRESS : id,
      name,
      namespace,
      code,
      args,
      rules: forwarded,
      journal: options.durable ? journalOfRecord(workspace, record) : undefined,
      updateId: record.updateId,
      sleepAfterS: forwarded.sleepAfterS,
    },
    policy: forwarded,
    environment: environmentOptions.select(options),
    startRefusal: variablesError(actorOrFamilyOptions, record) ?? (record.unresolved && conflictError(record)),
    envFilePath: resolve(workspace.root, envFileOf(record)),
    shared: sharesWorker(record),
    resourceNeed: resourceNeedOf(options),
    // Only an explicit 0 says that the actor must never start a second time.
    outlivesNode: options.maxRestarts !== 0,
    log: logOf(record),
    maxRestarts: options.maxRestarts ?? defaultMaxRestarts,
  };
}

/**
 * A log belongs to a worker, so shared actors have one between them. Actors that hold one name in turn write to one log,
 * so that the log of a successor also shows why its predecessor ended.
 */
export function logOf(record: ActorRecord): string {
  const { id, name, namespace, code } = record;
  if (sharesWorker(record)) return `shared-${fileNameFor(code.file)}`;
  return `actor-${name === undefined ? id : fileNameFor(namespace, name)}`;
}

/** How messages name the actor at the start of a sentence. */
export function subjectOf({ id, code, name, isFamily }: ActorRecord): string {
  if (name === undefined) return `Actor ${targetName(code)} (${id})`;
  return `${isFamily ? "Family" : "Actor"} "${name}"`;
}

export function identityOf({ id, name, code, options }: ActorRecord): ActorIdentity {
  return { id, label: name ?? targetName(code), maxPendingCalls: options.maxPendingCalls };
}

export function infoOf(registered: RegisteredActor, { store, outdatedCode, sockets }: Services): ActorInfo {
  const { record, actor, deployFailure } = registered;
  const { id, name, namespace, isFamily, code, options, death } = record;
  const error = death && (fromWireError(death.error) as TroupeError);
  const explanation = error ? reasonOf(error) : actor;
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
    ...crashInfoOf(registered),
    impairment: actor?.impairment ?? null,
    isOutdated: !death && outdatedCode.isOutdated(code.bundle),
    failedAlarms: report?.failedAlarms ?? { count: 0, latest: [] },
    mailbox: report?.mailbox ?? 0,
    members: isFamily ? (report?.members ?? { awake: 0, total: 0 }) : null,
    storageBytes: report?.storageBytes ?? null,
    sockets: sockets.countOf(id),
    warning: death ? "" : warningOf(registered, store),
    message: explanation?.message ?? "",
    summary: explanation?.summary,
    location: error?.location,
    hasRun: death?.hasRun ?? actor?.hasRun ?? false,
    deployFailure: death ? undefined : deployFailure,
    failedUpdate: death ? undefined : failedUpdateOf(registered, outdatedCode),
    isDeclared: isDeclared(store, id),
    isAbandoned: death && registered.owner?.signal.aborted,
  };
}

/** An edit may have mended or undone what failed, and has moved its line. */
function failedUpdateOf(
  { failedUpdate }: RegisteredActor,
  outdatedCode: Services["outdatedCode"],
): ActorInfo["failedUpdate"] {
  if (!failedUpdate || outdatedCode.isOutdated(failedUpdate.bundle)) return undefined;
  return { message: withoutLogTail(failedUpdate.error), location: failedUpdate.error.location };
}

function warningOf(registered: RegisteredActor, store: Services["store"]): string {
  const { record, actor, deployFailure } = registered;
  const warnings = [deployFailure, actor?.warning, envFileWarning(registered), twinWarning(record, store)];
  return warnings.filter(Boolean).join(" ");
}

/** `family(Room)` means the family "Room". If the file declares that class under another name, the code has made a second one. */
function twinWarning({ id, name, namespace, isFamily, code }: ActorRecord, store: Services["store"]): string {
  if (!isFamily || name !== targetName(code) || isDeclared(store, id)) return "";
  const twin = store
    .all("actors")
    .filter((other) => other.isFamily && other.namespace === namespace && isDeclared(store, other.id))
    .find((other) => formatTarget(other.code) === formatTarget(code));
  if (!twin?.name) return "";
  const advice = `To reach that one, write troupe.actors.family("${twin.name}").`;
  return `It is not the declared family "${twin.name}", which has the same class but members of its own. ${advice}`;
}

/** An actor without a name belongs to a running program, which would not take up an edit under plain Node either. */
function envFileWarning({ record, actor }: RegisteredActor): string {
  if (record.name === undefined || !actor?.isEnvFileEdited) return "";
  const command = actorCommand("restart", record.name, record.namespace);
  return `It has the variables from before an edit of ${envFileOf(record)}. Run: ${command}`;
}

function envFileOf({ options }: ActorRecord): string {
  return options.envFile ?? environmentOptions.defaults.envFile;
}

/** Counts the crashes from before a dead actor was restarted too. */
export function crashInfoOf({ actor, earlierCrashes = NO_CRASHES }: RegisteredActor): CrashInfo {
  const crashes = actor?.crashInfo ?? NO_CRASHES;
  const latest = crashes.lastCrashAtMs === null ? earlierCrashes : crashes;
  return { ...latest, restarts: earlierCrashes.restarts + crashes.restarts };
}

/** A family has a worker to itself, whatever the `static options` of its class say. */
function sharesWorker({ options, isFamily }: ActorRecord): boolean {
  return options.shared === true && !isFamily;
}
