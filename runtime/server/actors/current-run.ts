import type { Clock } from "../../base/clock";
import type { Explanation } from "../../contracts/errors/errors";
import type { StopReason } from "../../contracts/worker";
import type { ActorSlot, Overtime } from "../workers/actor-slot";
import type { ActorLauncher } from "./actor-launcher";
import { type ActorCrash, failedStart } from "./crash";
import { cutShort } from "./trouble";

/** The ways in which an actor's latest run leaves the slot that its launcher has taken for it. */
export class CurrentRun {
  /** The slot of the latest run that came up. Only such a run has calls to finish and a clean-up to do. */
  #startedSlot: ActorSlot | undefined;
  /** What `crash` was told, which stands in place of the exit of that slot's process. */
  #forcedCrash: { readonly slot: ActorSlot; readonly reason: Explanation } | undefined;

  /** `note` writes to the actor's log. Its text continues a sentence that begins with the actor. */
  constructor(
    private readonly launcher: ActorLauncher,
    private readonly clock: Clock,
    private readonly note: (text: string) => void,
  ) {}

  noteStarted(): void {
    this.#startedSlot = this.launcher.slot;
  }

  /** Ends the run, in good order if it came up. Says whether the limit cut that short. */
  async stop(why: StopReason, limitMs: number, overtime?: Overtime): Promise<boolean> {
    const { slot } = this.launcher;
    if (!slot || slot !== this.#startedSlot) {
      await slot?.evict();
      return false;
    }
    let overtimeMs = 0;
    const grantOvertime: Overtime = async (worker) => {
      overtimeMs = (await overtime?.(worker)) ?? 0;
      return overtimeMs;
    };
    const outcome = await slot.stop(why, limitMs, grantOvertime);
    if (outcome === "cutShort") this.note(cutShort(limitMs + overtimeMs, this.launcher.report));
    const isLost = outcome === "lost" && !this.launcher.report.mayExit;
    if (isLost) this.note("lost its process before its calls and its onStop had finished.");
    return outcome === "cutShort";
  }

  /** Ends the run at once, without its clean-up. */
  async kill(): Promise<void> {
    this.#startedSlot = undefined;
    await this.launcher.slot?.evict();
  }

  /** Kills the run and forgets its worker, to make way for another run. */
  async discard(): Promise<void> {
    const { slot } = this.launcher;
    await this.kill();
    if (this.launcher.slot === slot) this.launcher.slot = undefined;
  }

  /** Ends the run as the death of its process would, for this reason. */
  async crash(reason: Explanation): Promise<void> {
    const { slot } = this.launcher;
    this.#forcedCrash = slot && { slot, reason };
    await slot?.evict();
  }

  /** Waits for the end of a run that has just come up. */
  async untilLost(): Promise<ActorCrash> {
    const startedMs = this.clock.monotonicMs();
    const exit = await this.launcher.slot?.lost;
    const aliveMs = this.clock.monotonicMs() - startedMs;
    return this.#withForcedReason({ reason: exit?.reason ?? { message: "" }, signal: exit?.signal ?? null, aliveMs });
  }

  /** How a run ended whose start has thrown `error`. */
  failedStart(error: unknown): ActorCrash {
    return this.#withForcedReason(failedStart(error, this.launcher));
  }

  #withForcedReason(crash: ActorCrash): ActorCrash {
    const forced = this.#forcedCrash;
    return forced && forced.slot === this.launcher.slot ? { ...crash, reason: forced.reason } : crash;
  }
}
