// The facts about a running thing from which `views/health.ts` decides whether it can do its work now. A state such as
// `ALIVE` says only that a process is there.

import type { SourceLocation } from "./errors/errors";

/** The crashes of an actor, a batcher or a deployment's replicas, since the runtime started. */
export interface CrashInfo extends LastCrash {
  /** How often a process was started again after a crash. */
  readonly restarts: number;
}

export interface LastCrash {
  /** The cause of the latest crash; empty if there has been none. */
  readonly lastCrash: string;
  /** When the latest crash happened, in milliseconds since the epoch. */
  readonly lastCrashAtMs: number | null;
}

/** Why something cannot do its work now, although its state says that it runs or is about to. */
export interface Impairment {
  readonly kind: ImpairmentKind;
  /** One or two sentences that give the cause and the next step. They follow a colon, so they begin in lower case. */
  readonly message: string;
  /** @internal Set if the trouble is that the thing cannot start, with the line that threw if one did. */
  readonly failedStart?: { readonly location?: SourceLocation | undefined } | undefined;
}

/**
 * - `CRASHING`: it crashes again and again.
 * - `UNRESPONSIVE`: its process does not answer, as in an endless loop.
 * - `STUCK`: it has been starting for far longer than a start takes.
 * - `FAILING`: it lacks something that it needs, such as room on the disk.
 */
export type ImpairmentKind = "CRASHING" | "UNRESPONSIVE" | "STUCK" | "FAILING";
