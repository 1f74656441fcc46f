import type { Clock } from "../../base/clock";
import type { Impairment } from "../../contracts/condition";
import { type Explanation, hasCode, type SourceLocation } from "../../contracts/errors/errors";
import { explain, explainedError, withoutLogTail } from "../../contracts/errors/explanation";
import { CrashHistory } from "../crash-history";
import type { Logs } from "../logs";
import type { ActorSpec } from "./actor-spec";
import { type ActorCrash, detailsOf, logText, withCrash } from "./crash";
import { hasRestartsLeft, mayRetryFirstStart, NO_FAILURES, restartDelayMs } from "./restart-policy";

/** Callers wait out starts that have been failing for less time than this. */
const PATIENCE_MS = 5000;

/** The run that has crashed. */
export interface CrashedRun {
  readonly spec: ActorSpec;
  /** Absent if the run never came up. */
  readonly incarnation: string | undefined;
  readonly launchedAtMs: number;
  readonly isNodeLost: boolean;
  /** Whether the actor has come up under this runtime. */
  readonly hasRun: boolean;
  /** Whether the actor has come up at any time. */
  readonly hasEverRun: boolean;
}

/**
 * What has gone wrong with one actor, and whether it starts again. A first start that throws is taken for a mistake. An
 * actor that has run before is known to work, so its failed starts are taken to pass, and only `maxRestarts` ends them.
 */
export class ActorFailures {
  readonly history: CrashHistory;
  lastCrash: { readonly incarnation: string | undefined; readonly reason: Explanation } | undefined;
  /** The error for the callers that waited for the latest start, once starts have been failing for a while. */
  refusal: Error | undefined;

  #streak = NO_FAILURES;
  /** Set while an actor that has run before fails to start. */
  #failing:
    | { readonly sinceMs: number; readonly reason: Explanation; readonly location: SourceLocation | undefined }
    | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly logs: Pick<Logs, "note">,
    onChange: () => void,
  ) {
    this.history = new CrashHistory(clock, onChange);
  }

  get restartDelayMs(): number {
    return restartDelayMs(this.#streak);
  }

  get impairment(): Impairment | undefined {
    if (!this.#failing) return this.history.impairment;
    const { reason, location } = this.#failing;
    const message = `it cannot start, and keeps trying: ${withoutLogTail(reason)}`;
    return { kind: "FAILING", message, failedStart: { location } };
  }

  /** Records the crash, also in the log, and says whether the actor starts again. */
  record(crash: ActorCrash, run: CrashedRun): boolean {
    const { reason, isSystemFault } = crash;
    const { spec, incarnation } = run;
    this.#streak = withCrash(this.#streak, crash);
    const mayRestart = this.#mayRestart(crash, run);
    // Waiting out a fault of the machine is no crash loop, uses up no restart, and is over when a start succeeds.
    const isWaitedOut = isSystemFault && run.hasEverRun;
    if (!isWaitedOut) this.history.record(reason, run.launchedAtMs);
    if (!isWaitedOut && mayRestart) this.history.restarts++;
    // An actor may keep trying for days, and must not fill its log and the list of events with one sentence.
    const isRepetition = mayRestart && this.#failing?.reason.message === reason.message;
    if (!isRepetition) {
      this.lastCrash = { incarnation, reason };
      this.logs.note(spec.log, `${spec.subject}: ${logText(crash)}`);
    }
    if (incarnation === undefined && run.hasEverRun) this.#noteFailedStart(crash, spec);
    return mayRestart;
  }

  noteStarted(): void {
    this.#failing = undefined;
    this.refusal = undefined;
  }

  /** The user has stepped in, so the next start is made at once, and its callers wait for it. */
  beginAnew(): void {
    this.#streak = NO_FAILURES;
    this.noteStarted();
  }

  #mayRestart(
    { startError, isSystemFault }: ActorCrash,
    { spec, isNodeLost, hasRun, hasEverRun }: CrashedRun,
  ): boolean {
    // Only the user can mend a damaged journal.
    if (startError !== undefined && (!hasEverRun || hasCode(startError, "STATE_DAMAGED"))) return false;
    if (isSystemFault && hasEverRun) return true;
    // A lost node is not the actor's fault, and an actor that has yet to run has lost nothing with it.
    if (isNodeLost && (spec.outlivesNode || !hasRun)) return true;
    return hasRestartsLeft(this.history.restarts, spec.maxRestarts) && (hasEverRun || mayRetryFirstStart(this.#streak));
  }

  #noteFailedStart(crash: ActorCrash, { subject }: ActorSpec): void {
    const { reason } = crash;
    const nowMs = this.clock.monotonicMs();
    const sinceMs = this.#failing?.sinceMs ?? nowMs;
    this.#failing = { sinceMs, reason, location: detailsOf(crash).location };
    if (nowMs - sinceMs < PATIENCE_MS) return;
    const explanation = explain(`${subject} takes no calls now. It cannot start, and keeps trying: `, reason);
    this.refusal = explainedError("ACTOR_UNAVAILABLE", explanation, { ...detailsOf(crash), reason });
  }
}
