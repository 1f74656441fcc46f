import type { Clock, Timer } from "../../base/clock";
import type { Impairment } from "../../contracts/condition";
import type { SourceLocation } from "../../contracts/errors/errors";
import { failureText } from "./alarm-attempts";

const MIN_FAILURES = 2;
/** Members start only when they are called, so without this a family that nobody calls would be failing for ever. */
const FORGET_MS = 60_000;

/** The starts that have failed since a member last started. `key`, `cause` and `location` are those of the latest. */
interface Row {
  readonly length: number;
  readonly key: string;
  readonly cause: string;
  readonly location: SourceLocation | undefined;
  readonly hasSeveralKeys: boolean;
  readonly expiry: Timer;
}

/** Notices a family in which no member can start. One bad key among other members says nothing about the family. */
export class FailedStarts {
  #row: Row | undefined;

  /** `onChange` is called when `impairment` or `warning` may have changed. */
  constructor(
    private readonly clock: Clock,
    private readonly onChange: () => void,
  ) {}

  /** For failures that are too few for an impairment. A socket's client gets no error, so they could go unseen. */
  get warning(): string | undefined {
    if (!this.#row) return undefined;
    const { key, cause } = this.#row;
    return `Member "${key}" could not start: ${failureText(cause).replace(/\.$/, "")}. Its next call tries again.`;
  }

  /** `isOnlyKey` says whether the family has no member besides that one. */
  impairment(isOnlyKey: (key: string) => boolean): Impairment | undefined {
    if (!this.#row || this.#row.length < MIN_FAILURES) return undefined;
    const { key, cause, location, hasSeveralKeys } = this.#row;
    if (!hasSeveralKeys && !isOnlyKey(key)) return undefined;
    const latest = `The latest to fail was "${key}": ${failureText(cause).replace(/\.$/, "")}.`;
    const advice = "Each call tries again. Mend the cause, and reload the family if that is in its code.";
    return { kind: "FAILING", message: `its members cannot start. ${latest} ${advice}`, failedStart: { location } };
  }

  add(key: string, cause: string, location?: SourceLocation): void {
    const before = this.#row;
    before?.expiry.cancel();
    this.#row = {
      length: (before?.length ?? 0) + 1,
      key,
      cause,
      location,
      hasSeveralKeys: before !== undefined && (before.hasSeveralKeys || before.key !== key),
      expiry: this.clock.after(FORGET_MS, () => this.clear()),
    };
    this.onChange();
  }

  clear(): void {
    if (!this.#row) return;
    this.#row.expiry.cancel();
    this.#row = undefined;
    this.onChange();
  }
}
