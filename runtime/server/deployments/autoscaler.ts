import { decide, type ScalingConfig, type ScalingState, TICK_MS, withinBounds } from "./scaling-policy";

const TICKS_PER_SAMPLE = 5;

/** What an autoscaler watches and steers. */
export interface Scalable {
  config(): ScalingConfig;
  running(): number;
  /** Requests that are running, plus those that wait at callers. */
  load(): number;
  moved(from: number, to: number, averageLoad: number): void;
}

/** Samples one deployment's load, and applies the scaling policy to it. Whoever makes one must `stop` it. */
export class Autoscaler {
  #state: ScalingState;
  #samples: { readonly tick: number; readonly load: number }[] = [];
  #tick = 0;
  #average = 0;
  readonly #timer = setInterval(() => this.#step(), TICK_MS);

  constructor(
    private readonly subject: Scalable,
    target: number,
  ) {
    this.#state = { target: withinBounds(subject.config(), target), streak: 0 };
  }

  get target(): number {
    return this.#state.target;
  }

  /** A request has had to wait. If that is because there is no replica, it must not wait for the next average too. */
  wake(): void {
    const load = this.subject.load();
    if (this.target > 0 || load === 0) return;
    this.#samples.push({ tick: this.#tick, load });
    this.#average = load;
    this.#decide(this.subject.config());
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #step(): void {
    const config = this.subject.config();
    const ticksIn = (seconds: number): number => Math.max(1, Math.round((seconds * 1000) / TICK_MS));
    const tick = ++this.#tick;
    const interval = ticksIn(config.metricsIntervalS);
    if (tick % Math.min(TICKS_PER_SAMPLE, interval) === 0) this.#samples.push({ tick, load: this.subject.load() });
    if (tick % interval === 0) {
      const sinceTick = Math.min(tick - ticksIn(config.lookBackPeriodS), (this.#samples.at(-1)?.tick ?? 0) - 1);
      this.#samples = this.#samples.filter((sample) => sample.tick > sinceTick);
      this.#average = this.#samples.reduce((sum, { load }) => sum + load, 0) / Math.max(1, this.#samples.length);
    }
    this.#decide(config);
    this.wake();
  }

  #decide(config: ScalingConfig): void {
    const from = this.target;
    this.#state = decide(config, this.#state, this.subject.running(), this.#average);
    if (this.target !== from) this.subject.moved(from, this.target, this.#average);
  }
}
