import { statSync } from "node:fs";
import { join } from "node:path";
import { type ConfigEntry, entryOf } from "../../runtime/contracts/config";
import { type ErrorCode, hasCode, type TroupeError } from "../../runtime/contracts/errors/errors";
import { withoutLogTail } from "../../runtime/contracts/errors/explanation";
import { locationOf } from "../../runtime/contracts/errors/stack";
import { CONFIG_FILE, DEFAULT_NAMESPACE } from "../../runtime/contracts/names";
import type { Fault, Running } from "./faults";

/** What a command tries to deploy. `target` gives a place to a refusal that names no line, of a thing that is not there yet. */
export type Attempted = { readonly kind: "config" } | (ConfigEntry & { readonly target?: string | undefined });

export interface Refusal extends Fault {
  readonly code: ErrorCode;
}

/** How a thing stands in the status. Its `generation` changes with every deploy. */
interface Standing {
  readonly generation: string;
  readonly isOutdated: boolean;
  readonly target: string | undefined;
}

interface Kept {
  readonly attempted: Attempted;
  readonly refusal: Refusal;
  /** The size and time of the file that the refusal points into. */
  readonly stamp: string | undefined;
  standing: Standing | undefined;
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
  readonly #kept = new Set<Kept>();

  constructor(private readonly root: string) {}

  get all(): Refusal[] {
    return [...this.#kept].map(({ refusal }) => refusal);
  }

  noteSuccess(attempted: Attempted): void {
    this.#forgetIf((kept) => covers(attempted, kept.attempted));
  }

  /** `status` must be from after the failure. An error that says nothing about the code, as a cancellation, changes nothing. */
  noteFailure(attempted: Attempted, error: unknown, status: Running | undefined): void {
    if (hasCode(error, ...ACCEPTED_CODES)) return this.noteSuccess(attempted);
    if (!isRefusal(error)) return;
    this.noteSuccess(attempted);

    const { code } = error as TroupeError;
    const entry = attempted.kind === "config" ? entryOf(error) : attempted;
    const standing = status && standingOf(entry, status);
    const topOfConfig = { file: join(this.root, CONFIG_FILE), line: 1, column: 1 };
    const location = locationOf(error) ?? (attempted.kind === "config" ? topOfConfig : undefined);
    const target = attempted.kind === "config" ? undefined : (attempted.target ?? standing?.target);
    const outcome = entry?.kind === "application" && standing ? "; the previous version goes on serving" : "";
    const message = `Not deployed${outcome}. ${withoutLogTail(error as TroupeError)}`;
    const subject = entry ? `${entry.kind} "${entry.name}"` : CONFIG_FILE;
    const refusal = { code, subject, message, location, entry, target };
    this.#kept.add({ attempted, refusal, stamp: location && stampOf(location.file), standing });
  }

  /** Takes each new status, in order. */
  follow(status: Running): void {
    for (const kept of this.#kept) {
      const before = kept.standing;
      kept.standing = standingOf(kept.refusal.entry, status);
      if (isOvertaken(before, kept.standing)) this.#kept.delete(kept);
    }
  }

  forgetEdited(): void {
    this.#forgetIf(({ refusal: { location }, stamp }) => location !== undefined && stampOf(location.file) !== stamp);
  }

  forget(refusal: Refusal): void {
    this.#forgetIf((kept) => kept.refusal === refusal);
  }

  clear(): void {
    this.#kept.clear();
  }

  #forgetIf(isOver: (kept: Kept) => boolean): void {
    for (const kept of this.#kept) if (isOver(kept)) this.#kept.delete(kept);
  }
}

export function isRefusal(error: unknown): boolean {
  return hasCode(error, ...REFUSING_CODES) || entryOf(error) !== undefined;
}

/** Whether the thing has been deleted, or has come to run the code that is on disk. */
function isOvertaken(before: Standing | undefined, now: Standing | undefined): boolean {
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

/** A refusal of `troupe.json` that concerns no actor or application is over at the next deploy of any application. */
function standingOf(entry: ConfigEntry | undefined, { actors, applications }: Running): Standing | undefined {
  if (entry?.kind === "actor") {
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
