import type { ErrorDetails, Explanation, TroupeError } from "../../contracts/errors/errors";
import { explain, explainedError } from "../../contracts/errors/explanation";

/** How an actor ended for good. */
export interface Death {
  /** What calls reject with from then on. */
  readonly error: Error;
  /** The cause on its own, to continue a sentence: "it was killed." */
  readonly reason: Explanation;
  /** True if somebody asked for the actor to end. */
  readonly isExpected: boolean;
  /** The signal that ended the actor's process, if one did. */
  readonly signal?: string | null | undefined;
}

export function actorDied(subject: string, reason: Explanation, details?: ErrorDetails): TroupeError {
  const explanation = explain(`${subject} is dead: `, reason);
  return explainedError("ACTOR_DIED", explanation, { ...details, reason });
}
