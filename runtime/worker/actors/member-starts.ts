import type { Clock } from "../../base/clock";
import { Stopwatch } from "../../base/stopwatch";
import { count } from "../../base/words";
import type { Impairment } from "../../contracts/condition";

const STUCK_MS = 10_000;

/**
 * Notices members whose start does not finish. All the starts share one stopwatch, which runs only while there are any,
 * and which does not count the time in which the process is paused.
 */
export class MemberStarts {
  /** What the stopwatch read when each start began, by key. The oldest start comes first. */
  readonly #begunAtMs = new Map<string, number>();
  #stopwatch: Stopwatch | undefined;

  /** `onChange` is called when `impairment` may have changed. */
  constructor(
    private readonly clock: Clock,
    private readonly onChange: () => void,
  ) {}

  get impairment(): Impairment | undefined {
    const [key, ...others] = [...this.#begunAtMs.keys()].filter((each) => this.#isStuck(each));
    if (key === undefined) return undefined;
    const likewise = others.length > 0 ? ` The same goes for ${count(others.length, "other member")}.` : "";
    const cause = `the start of member "${key}" has taken more than ${STUCK_MS / 1000} s: its onStart has not finished.`;
    const advice = "mend the code and reload the family, or have the member try again with troupe.actors.kill(member)";
    return { kind: "STUCK", message: `${cause}${likewise} If that is not to be expected, ${advice}.` };
  }

  begin(key: string): void {
    this.#stopwatch ??= new Stopwatch(this.clock, { isExcused: () => false, ticked: () => this.#onTick() });
    this.#begunAtMs.set(key, this.#stopwatch.elapsedMs);
  }

  /** For a member that has started, has failed to, or was killed. Ending twice is harmless. */
  end(key: string): void {
    if (this.#isStuck(key)) this.onChange();
    this.#begunAtMs.delete(key);
  }

  endAll(): void {
    this.#begunAtMs.clear();
    this.#stopwatch?.stop();
    this.#stopwatch = undefined;
  }

  #isStuck(key: string): boolean {
    return (this.#stopwatch?.elapsedMs ?? 0) - (this.#begunAtMs.get(key) ?? Infinity) >= STUCK_MS;
  }

  #onTick(): void {
    const [oldest] = this.#begunAtMs.keys();
    if (oldest === undefined) this.endAll();
    else if (this.#isStuck(oldest)) this.onChange();
  }
}
