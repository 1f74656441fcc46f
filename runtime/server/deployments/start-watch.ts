import type { Clock } from "../../base/clock";
import { Stopwatch } from "../../base/stopwatch";
import type { Impairment } from "../../contracts/condition";
import type { DeploymentSettings } from "./settings";

/** How long a start may take, and whether a replica that takes longer is replaced or only reported. */
export interface StartLimit {
  readonly seconds: number;
  readonly isEnforced: boolean;
}

export interface StartingReplica {
  readonly tag: string;
  /** `UPDATING` is a replica that serves, and is taking a new `userConfig`. */
  readonly state: "STARTING" | "UPDATING";
  settings(): Pick<DeploymentSettings, "startTimeoutS" | "healthCheckTimeoutS">;
  limit(): StartLimit;
  /** Whether the replica waits for resources or has a debugger attached, so that the time does not count. */
  isExcused(): boolean;
  isInFirstHealthCheck(): boolean;
  /** Another second has passed, which may have changed the impairment. */
  ticked(): void;
  failed(kind: "start" | "stuck", message: string): void;
}

const SLOW_START_MS = 30_000;

/**
 * Times one start or reconfiguration of a replica. The supervisor's own timing of starts will not do for this, since it
 * knows no reconfiguration and no limit of the user's. Whoever makes a watch must `stop` it.
 */
export class StartWatch {
  readonly #stopwatch: Stopwatch;
  /** What the stopwatch showed when the health check that ends the start began. */
  #firstCheckFromMs = Infinity;

  constructor(
    clock: Clock,
    private readonly replica: StartingReplica,
  ) {
    this.#stopwatch = new Stopwatch(clock, { isExcused: () => replica.isExcused(), ticked: () => this.#onTick() });
  }

  get isOverdue(): boolean {
    return this.#stopwatch.elapsedMs >= this.replica.limit().seconds * 1000;
  }

  /** A slow start is an impairment long before it is overdue, unless the user has said how long a start may take. */
  get impairment(): Impairment | undefined {
    const { tag, state } = this.replica;
    if (this.isOverdue) return { kind: "STUCK", message: `replica ${tag} is stuck: ${this.#overdueMessage()}` };
    const isExpected = this.replica.settings().startTimeoutS !== undefined;
    if (isExpected || this.#stopwatch.elapsedMs <= SLOW_START_MS) return undefined;
    const what = `replica ${tag} has been ${state.toLowerCase()} for more than ${SLOW_START_MS / 1000} s.`;
    return { kind: "STUCK", message: `${what} Look at its log, or set startTimeoutS if that is to be expected.` };
  }

  stop(): void {
    this.#stopwatch.stop();
  }

  #onTick(): void {
    const { replica } = this;
    const { elapsedMs } = this.#stopwatch;
    const { healthCheckTimeoutS } = replica.settings();
    if (replica.isInFirstHealthCheck()) this.#firstCheckFromMs = Math.min(this.#firstCheckFromMs, elapsedMs);
    if (elapsedMs - this.#firstCheckFromMs >= healthCheckTimeoutS * 1000) {
      replica.failed("start", `its first health check had no answer within ${healthCheckTimeoutS} s.`);
    } else if (this.isOverdue && replica.limit().isEnforced) {
      replica.failed("stuck", this.#overdueMessage());
    } else {
      replica.ticked();
    }
  }

  #overdueMessage(): string {
    const code = this.replica.state === "UPDATING" ? "reconfigure" : "constructor, onStart or reconfigure";
    const { seconds } = this.replica.limit();
    return `its ${code} has not returned within ${seconds} s. Mend it and deploy again, or raise startTimeoutS.`;
  }
}
