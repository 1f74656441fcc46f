import type { Clock } from "../base/clock";
import { settlesWithin } from "../base/deferred";
import { messageOf } from "../base/thrown";
import { count } from "../base/words";
import type { StopDeadline } from "./stop-deadline";

/** The user is shown this many sentences. The log has them all. */
const MAX_WARNINGS = 20;

/** Runs the steps of a stop so that none can hold the stop up or abort it, and gathers what was cut short. */
export class StopReport implements StopDeadline {
  readonly #sentences: string[] = [];

  constructor(
    readonly limitMs: number,
    private readonly clock: Clock,
    private readonly log: (message: string) => void,
  ) {}

  readonly cutShort = (sentence: string, { isLogged } = { isLogged: false }): void => {
    if (!isLogged) this.log(sentence);
    this.#sentences.push(sentence);
  };

  get warnings(): string[] {
    const left = this.#sentences.length - MAX_WARNINGS;
    if (left <= 0) return [...this.#sentences];
    return [...this.#sentences.slice(0, MAX_WARNINGS), `"troupe logs runtime" has ${count(left, "more warning")}.`];
  }

  /** `what` goes on from "The stop could not", as in "end the workers". This never rejects. */
  async step(what: string, limitMs: number | undefined, task: () => unknown): Promise<void> {
    const attempt = async (): Promise<void> => {
      try {
        await task();
      } catch (error) {
        this.cutShort(`The stop could not ${what}: ${messageOf(error)}`);
      }
    };
    if (limitMs === undefined) return attempt();
    const isInTime = await settlesWithin(attempt(), limitMs, this.clock);
    if (!isInTime) this.cutShort(`The stop could not ${what} within ${limitMs / 1000} s.`);
  }
}
