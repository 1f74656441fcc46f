import type { Clock, Timer } from "../../base/clock";

const CHECK_MS = 1000;
const MAX_CHECKS_WITHOUT_GAIN = 5;
/** No backlog may pass this multiple of the limit, however fast its client reads. */
const BURST_FACTOR = 16;

/**
 * Tells a client that cannot keep up from one that has been sent much at once, such as a room's history. A client may be
 * past the limit while it is catching up. It is too slow once its backlog has not shrunk for a few seconds.
 */
export class UnreadLimit {
  /** Runs only while the backlog is past the limit. */
  #checks: Timer | undefined;
  #lastBytes = 0;
  #checksWithoutGain = 0;

  constructor(
    private readonly limitBytes: number,
    private readonly backlog: { readonly bytes: number },
    private readonly clock: Clock,
    private readonly onExceeded: () => void,
  ) {}

  /** To be called whenever the backlog has grown. */
  noteGrowth(): void {
    const { bytes } = this.backlog;
    if (bytes <= this.limitBytes) return;
    if (bytes > this.limitBytes * BURST_FACTOR) return this.onExceeded();
    if (this.#checks) return;
    this.#lastBytes = bytes;
    this.#checksWithoutGain = 0;
    this.#checks = this.clock.every(CHECK_MS, () => this.#check());
  }

  stop(): void {
    this.#checks?.cancel();
    this.#checks = undefined;
  }

  #check(): void {
    const { bytes } = this.backlog;
    if (bytes <= this.limitBytes) return this.stop();
    this.#checksWithoutGain = bytes < this.#lastBytes ? 0 : this.#checksWithoutGain + 1;
    this.#lastBytes = bytes;
    if (this.#checksWithoutGain >= MAX_CHECKS_WITHOUT_GAIN) this.onExceeded();
  }
}
