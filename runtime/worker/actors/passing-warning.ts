import type { Clock, Timer } from "../../base/clock";

/** How long the status warns of an event. The log keeps what happened. */
const WARNING_MS = 10 * 60_000;

/** A warning of events that an actor survives, and that nothing else in its status would show. It ends some time after the latest. */
export class PassingWarning {
  text: string | undefined;

  #count = 0;
  #expiry: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly onChange: () => void,
  ) {}

  /** `describe` is told how many events have come before this one while the warning has lasted. */
  raise(describe: (earlier: number) => string): void {
    this.#expiry?.cancel();
    this.#expiry = this.clock.after(WARNING_MS, () => {
      this.clear();
      this.onChange();
    });
    this.text = describe(this.#count++);
    this.onChange();
  }

  clear(): void {
    this.#expiry?.cancel();
    this.#count = 0;
    this.text = undefined;
  }
}
