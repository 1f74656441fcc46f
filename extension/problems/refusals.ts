import { statSync } from "node:fs";
import { readIfThere } from "../../runtime/base/read-if-there";
import { decodeText } from "../../runtime/base/text";
import { configNameOf, configPathOf } from "../../runtime/code/config-file";
import { declaredTargets } from "../../runtime/code/config-targets";
import type { ConfigEntry } from "../../runtime/contracts/config-entry";
import { type ErrorCode, hasCode, TroupeError } from "../../runtime/contracts/errors/errors";
import { withoutLogTail } from "../../runtime/contracts/errors/explanation";
import { DEFAULT_NAMESPACE } from "../../runtime/contracts/names";
import { targetIfValid } from "../../runtime/contracts/target";
import type { Fault, Running } from "./faults";

/** What a command tries to deploy. `target` gives a place to a refusal that names no line, of a thing that is not there yet. */
export type Attempted = { readonly kind: "config" } | (ConfigEntry & { readonly target?: string | undefined });

export interface Refusal extends Fault {
  readonly code: ErrorCode;
}

/** What the status says of the deployed thing. Its `generation` changes with every deploy. */
interface DeployedVersion {
  readonly generation: string;
  readonly isOutdated: boolean;
  readonly target: string | undefined;
}

/** A refusal, with what is needed to tell when it no longer holds. */
interface RefusalRecord {
  readonly attempted: Attempted;
  readonly refusal: Refusal;
  /** The files in which the cause may be mended. */
  readonly files: readonly string[];
  /** Their sizes and times when the deploy was refused. */
  readonly stamp: string;
  deployed: DeployedVersion | undefined;
}

/** The errors that say that the code or the options are at fault, and that leave no trace in the status. */
const REFUSING_CODES: ErrorCode[] = [
  "COMPILE_FAILED",
  "LOAD_FAILED",
  "FILE_NOT_FOUND",
  "EXPORT_NOT_FOUND",
  "INVALID_TARGET",
  "INVALID_ARGUMENT",
  "INVALID_CONFIG",
  "CLUSTER_NOT_FOUND",
  "NEVER_FITS",
];

/** The errors of a deploy that was accepted and then failed to start, which the status reports. */
const ACCEPTED_CODES: ErrorCode[] = ["DEPLOY_FAILED", "RELOAD_FAILED", "ACTOR_DIED", "ACTOR_UNAVAILABLE"];

/**
 * The deploys that one folder's runtime has refused. A refusal is kept only while it is known to hold: until the thing is
 * deleted, or is deployed by anybody, or the file at fault is changed.
 */
export class Refusals {
  readonly #records = new Set<RefusalRecord>();

  constructor(private readonly root: string) {}

  get all(): Refusal[] {
    return [...this.#records].map(({ refusal }) => refusal);
  }

  /** Forgets the earlier refusals of what has now been attempted again. */
  forgetAttempt(attempted: Attempted): void {
    this.#forgetIf((record) => covers(attempted, record.attempted));
  }

  /** `status` must be from after the failure. An error that says nothing about the code, as a cancellation, changes nothing. */
  noteFailure(attempted: Attempted, error: unknown, status: Running | undefined): void {
    if (hasCode(error, ...ACCEPTED_CODES)) return this.forgetAttempt(attempted);
    if (!isRefusal(error)) return;
    this.forgetAttempt(attempted);

    const { code } = error;
    const entry = attempted.kind === "config" ? error.entry : attempted;
    const previous = status && versionOf(entry, status);
    const topOfConfig = { file: configPathOf(this.root), line: 1, column: 1 };
    // The stack is no guide here: that of an error made in the extension host leads into the editor's own files.
    const location = error.location ?? (attempted.kind === "config" ? topOfConfig : undefined);
    const target = attempted.kind === "config" ? undefined : (attempted.target ?? previous?.target);
    const outcome = entry?.kind === "application" && previous ? "; the previous version goes on serving" : "";
    const message = `Not deployed${outcome}. ${withoutLogTail(error)}`;
    const subject = entry ? `${entry.kind} "${entry.name}"` : configNameOf(this.root);
    const refusal = { code, subject, message, location, entry, target };

    const files = this.#filesAtFault(refusal);
    const deployed = status && versionAtFault(refusal, status);
    this.#records.add({ attempted, refusal, files, stamp: files.map(stampOf).join(), deployed });
  }

  /** Takes each new status, in order. */
  follow(status: Running): void {
    for (const record of this.#records) {
      const before = record.deployed;
      record.deployed = versionAtFault(record.refusal, status);
      if (isOvertaken(before, record.deployed)) this.#records.delete(record);
    }
  }

  forgetEdited(): void {
    this.#forgetIf(({ files, stamp }) => files.map(stampOf).join() !== stamp);
  }

  forget(refusal: Refusal): void {
    this.#forgetIf((record) => record.refusal === refusal);
  }

  clear(): void {
    this.#records.clear();
  }

  #forgetIf(isOver: (record: RefusalRecord) => boolean): void {
    for (const record of this.#records) if (isOver(record)) this.#records.delete(record);
  }

  /** Options come from the class and from `troupe.json`, so a refusal that names no line of source may be mended in either. */
  #filesAtFault({ location, entry, target }: Refusal): string[] {
    if (location && location.file !== configPathOf(this.root)) return [location.file];
    const targets = target === undefined ? this.#declaredTargetsOf(entry) : [target];
    return [configPathOf(this.root), ...targets.flatMap((text) => targetIfValid(text, this.root)?.file ?? [])];
  }

  #declaredTargetsOf(entry: ConfigEntry | undefined): string[] {
    if (!entry) return [];
    const declared = declaredTargets(decodeText(readIfThere(configPathOf(this.root)) ?? Buffer.alloc(0)));
    return declared
      .filter((each) => each.entry.kind === entry.kind && each.entry.name === entry.name)
      .map(({ text }) => text);
  }
}

export function isRefusal(error: unknown): error is TroupeError {
  return error instanceof TroupeError && (REFUSING_CODES.includes(error.code) || error.entry !== undefined);
}

/** Whether the thing has been deleted, or has come to run the code that is on disk. */
function isOvertaken(before: DeployedVersion | undefined, now: DeployedVersion | undefined): boolean {
  if (!now) return before !== undefined;
  return !now.isOutdated && (before?.generation !== now.generation || before.isOutdated);
}

/** An attempt at a whole application is also one at each of its deployments. */
function covers(later: Attempted, earlier: Attempted): boolean {
  if (later.kind === "config" || earlier.kind === "config") return later.kind === earlier.kind;
  if (later.kind !== earlier.kind || later.name !== earlier.name) return false;
  if (namespaceOf(later) !== namespaceOf(earlier)) return false;
  return !later.deployment || !earlier.deployment || later.deployment === earlier.deployment;
}

function namespaceOf({ namespace }: ConfigEntry): string {
  return namespace ?? DEFAULT_NAMESPACE;
}

/** A taken route is freed by a change to another application than the one that was refused. */
function versionAtFault({ code, entry }: Refusal, status: Running): DeployedVersion | undefined {
  return versionOf(code === "ROUTE_TAKEN" ? undefined : entry, status);
}

/** Without an actor or application to look at, this gives a version that changes when any application is deployed or deleted. */
function versionOf(entry: ConfigEntry | undefined, { actors, applications }: Running): DeployedVersion | undefined {
  if (entry?.kind === "actor" || entry?.kind === "family") {
    const actor = actors.find(({ name, namespace }) => name === entry.name && namespace === namespaceOf(entry));
    return actor && { generation: `${actor.id} ${actor.pid}`, isOutdated: actor.isOutdated, target: actor.target };
  }
  if (entry?.kind !== "application") {
    const generation = applications.map(({ deploymentTimestamp }) => deploymentTimestamp).join();
    return { generation, isOutdated: false, target: undefined };
  }
  const application = applications.find(({ name, status }) => name === entry.name && status !== "DELETING");
  if (!application) return undefined;
  const deployments = application.deployments.filter(({ name }) => name === (entry.deployment ?? name));
  return {
    generation: String(application.deploymentTimestamp),
    isOutdated: deployments.some(({ isOutdated }) => isOutdated),
    target: deployments[0]?.target,
  };
}

function stampOf(file: string): string {
  try {
    const { size, mtimeMs } = statSync(file);
    return `${size} ${mtimeMs}`;
  } catch {
    return "missing";
  }
}
