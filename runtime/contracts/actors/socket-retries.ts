import type { ActorSettings } from "../routing";
import { SOCKET_HOOKS, type SocketEvent } from "./socket-traffic";

/**
 * What has become of one socket event, and whether it is delivered again when a crash or a failure interrupts it.
 *
 * A client is not told of a message that is lost, so as few as possible are. One whose hook had not begun always comes
 * again. So does, once, one whose hook had returned in a durable actor without any of its changes being stored. One whose
 * hook was still running may be the cause of the crash, and follows `maxTaskRetries` as a call does.
 */
export class EventProgress {
  hasBegun = false;
  /** Whether the hook has returned, and its changes wait for their commit. */
  hasReturned = false;
  /** Whether changes or messages of the hook have been committed while it was still running. */
  isPartlyDone = false;
  /** Whether the hook has begun before, and was interrupted. */
  isRepeat = false;
  #hasHadFreeRepeat = false;
  #retries = 0;

  constructor(readonly event: SocketEvent) {}

  /** Call this when the event has been interrupted. Says whether it is delivered again. */
  takeRepeat(rules: ActorSettings | undefined): boolean {
    if (!this.hasBegun) return true;
    // No client is left that could make up for a close which its actor has missed.
    const isFree = (this.hasReturned && !this.isPartlyDone) || this.event.kind === "close";
    this.hasBegun = false;
    this.hasReturned = false;
    this.isRepeat = true;
    if (isFree && !this.#hasHadFreeRepeat) {
      this.#hasHadFreeRepeat = true;
      return true;
    }
    const allowed = rules?.methods?.[SOCKET_HOOKS[this.event.kind]]?.maxTaskRetries ?? rules?.maxTaskRetries ?? 0;
    if (allowed >= 0 && this.#retries >= allowed) return false;
    this.#retries++;
    return true;
  }

  /** For the log, when `takeRepeat` has refused. `key` is the member's, or empty. */
  describeLoss(key: string): string {
    const where = key && ` in member "${key}"`;
    const loss = `An ${SOCKET_HOOKS[this.event.kind]}${where} was cut off, and may not have taken effect.`;
    if (this.#retries > 0) return `${loss} It has used up its maxTaskRetries.`;
    return `${loss} Set maxTaskRetries to have it run again.`;
  }
}
