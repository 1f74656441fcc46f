import type { Clock, Timer } from "../../base/clock";
import type { AutoscalingOptions } from "../../contracts/options/types";
import { decide, type ScalingConfig, scalingConfig, type ScalingState, TICK_MS, withinBounds } from "./scaling-policy";

/** The deployment that an autoscaler watches and steers. */
export interface Scalable {
  servingReplicas(): number;
  /** Absent unless the deployment batches. */
  maxBatchSize(): number | undefined;
  /** Requests that are running, plus those that wait at callers. */
  load(): number;
  moved(move: ScalingMove): void;
}

/** A change of an autoscaler's target. */
export interface ScalingMove {
  readonly from: number;
  readonly to: number;
  /** Part of a sentence about the deployment. */
  readonly reason: string;
  /** Whether the number of replicas that serve lies between `minReplicas` and `maxReplicas`. */
  readonly isWithinBounds: boolean;
}

const TICKS_PER_SAMPLE = 5;

/** Samples one deployment's load, and applies the scaling policy to the average. Whoever makes one must `stop` it. */
export class Autoscaler {
  readonly #timer: Timer;
  #state: ScalingState;
  #tick = 0;
  #samples: { readonly tick: number; readonly load: number }[] = [];
  #averageLoad = 0;

  /** Without `startReplicas`, the target begins at `initialReplicas`. */
  constructor(
    private readonly options: AutoscalingOptions,
    private readonly deployment: Scalable,
    clock: Clock,
    startReplicas?: number,
  ) {
    const config = this.#config();
    this.#state = { target: withinBounds(config, startReplicas ?? config.initialReplicas), streak: 0 };
    this.#timer = clock.every(TICK_MS, () => this.#onTick());
  }

  /** How many replicas there should be. */
  get target(): number {
    return this.#state.target;
  }

  /** A request that waits because the deployment has scaled to zero must not also wait for the next average. */
  wakeFromZero(): void {
    const load = this.deployment.load();
    if (this.target > 0 || load === 0) return;
    this.#samples.push({ tick: this.#tick, load });
    this.#averageLoad = load;
    this.#decide(this.#config());
  }

  stop(): void {
    this.#timer.cancel();
  }

  /** This is worked out each time, because the batch size is known only once a replica has reported it. */
  #config(): ScalingConfig {
    return scalingConfig(this.options, this.deployment.maxBatchSize());
  }

  #onTick(): void {
    const config = this.#config();
    const ticksPerAverage = ticksIn(config.metricsIntervalS);
    const ticksPerSample = Math.min(TICKS_PER_SAMPLE, ticksPerAverage);
    this.#tick++;
    if (this.#tick % ticksPerSample === 0) this.#samples.push({ tick: this.#tick, load: this.deployment.load() });
    if (this.#tick % ticksPerAverage === 0) this.#updateAverage(ticksIn(config.lookBackPeriodS));
    this.#decide(config);
    this.wakeFromZero();
  }

  #updateAverage(lookBackTicks: number): void {
    // The latest sample counts even if it is older than the look-back period.
    const latestTick = this.#samples.at(-1)?.tick;
    this.#samples = this.#samples.filter(({ tick }) => tick > this.#tick - lookBackTicks || tick === latestTick);
    const total = this.#samples.reduce((sum, { load }) => sum + load, 0);
    this.#averageLoad = total / Math.max(1, this.#samples.length);
  }

  #decide(config: ScalingConfig): void {
    const from = this.target;
    const serving = this.deployment.servingReplicas();
    this.#state = decide(config, this.#state, serving, this.#averageLoad);
    if (this.target === from) return;
    const load = Number(this.#averageLoad.toFixed(1));
    this.deployment.moved({
      from,
      to: this.target,
      reason: `it had ${load} requests running or waiting, and aims for ${config.targetOngoingRequests} in each`,
      isWithinBounds: withinBounds(config, serving) === serving,
    });
  }
}

function ticksIn(seconds: number): number {
  return Math.max(1, Math.round((seconds * 1000) / TICK_MS));
}
