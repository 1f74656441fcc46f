import type { Clock, Timer } from "../../base/clock";
import { count } from "../../base/words";
import { failureText } from "./alarm-attempts";

/** How long the status warns of a failure. The log keeps what happened. */
const WARNING_MS = 10 * 60_000;

/** Says for a while that members have failed. Their family goes on, so nothing else in its status would show that. */
export class MemberFailures {
  warning: string | undefined;

  #count = 0;
  #expiry: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly onChange: () => void,
  ) {}

  /** `cause` continues a sentence about the member. */
  add(key: string, cause: string): void {
    this.#count++;
    this.#expiry?.cancel();
    this.#expiry = this.clock.after(WARNING_MS, () => this.clear());
    const earlier = this.#count > 1 ? ` That follows ${count(this.#count - 1, "other failure")} of members.` : "";
    const advice = "Its next call makes it again. Handle that error, and reload the family.";
    this.warning = `Member "${key}" has ended: ${failureText(cause)}.${earlier} ${advice}`;
    this.onChange();
  }

  clear(): void {
    if (!this.#expiry) return;
    this.#expiry.cancel();
    this.#expiry = undefined;
    this.#count = 0;
    this.warning = undefined;
    this.onChange();
  }
}
