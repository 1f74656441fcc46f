import type { Clock, Timer } from "../../../base/clock";
import { count } from "../../../base/words";
import type { SocketAction } from "../../../contracts/actors/socket-traffic";
import { Closing } from "../../../contracts/actors/sockets";
import { troupeError } from "../../../contracts/errors/errors";
import { MAX_OUTPUT_BYTES } from "./socket-arguments";

/** Messages that have waited this long for a call to end get a line in the log. */
const LONG_WAIT_MS = 2000;
const SAVE_ADVICE = "Call await save() before something slow.";

/**
 * What a durable instance has sent to its sockets, until the changes that it had made by then are on disk. The actions
 * are captured, committed and undone together with the instance's state. See `DurableState`.
 */
export class Outbox {
  #uncaptured: SocketAction[] = [];
  #uncapturedBytes = 0;
  #captured: SocketAction[] = [];
  #longWait: Timer | undefined;
  #hasWarned = false;

  /** `key` is the member's, or empty. */
  constructor(
    private readonly key: string,
    private readonly clock: Clock,
  ) {}

  get hasUncaptured(): boolean {
    return this.#uncaptured.length > 0;
  }

  get captured(): readonly SocketAction[] {
    return this.#captured;
  }

  add(action: SocketAction): void {
    const bytes = "message" in action ? action.message.length : 0;
    if (this.#uncapturedBytes + bytes > MAX_OUTPUT_BYTES) {
      const problem = `More than ${MAX_OUTPUT_BYTES / 1024 ** 2} MiB of messages wait for this call's changes to be stored.`;
      throw troupeError("PENDING_CALLS_LIMIT", `${problem} Call await save() between the messages.`);
    }
    this.#uncapturedBytes += bytes;
    this.#uncaptured.push(action);
  }

  /** Takes back a note on an event's progress, and says whether it could. A note that has been captured stays. */
  withdraw(kind: "partlyDone" | "done", event: number): boolean {
    const index = this.#uncaptured.findLastIndex((action) => action.kind === kind && action.event === event);
    if (index >= 0) this.#uncaptured.splice(index, 1);
    return index >= 0;
  }

  capture(): void {
    for (const action of this.#takeUncaptured()) this.#captured.push(action);
  }

  /** Captures the actions while the instance has no changes. A hook that has sent nothing yet is not partly done by that. */
  captureAlone(): void {
    const lastEffect = this.#uncaptured.findLastIndex(({ kind }) => kind !== "partlyDone");
    const notes = this.#uncaptured.splice(lastEffect + 1);
    this.capture();
    this.#uncaptured = notes;
  }

  /** Call this when the actions have to wait for a call that has unsaved changes. */
  noteWaiting(): void {
    if (this.#hasWarned || !this.#uncaptured.some(isMessage)) return;
    this.#longWait ??= this.clock.after(LONG_WAIT_MS, () => {
      this.#hasWarned = true;
      console.warn(`${this.#subject} wait for the end of a slow call, which has unsaved changes. ${SAVE_ADVICE}`);
    });
  }

  takeCaptured(): SocketAction[] {
    return this.#captured.splice(0);
  }

  /** Drops the messages since the last capture, whose changes have been undone. All other actions still take place. */
  revertUncaptured(): void {
    for (const action of this.#withoutMessages(this.#takeUncaptured())) this.#captured.push(action);
  }

  revertCaptured(): void {
    this.#captured = this.#withoutMessages(this.#captured);
  }

  get #subject(): string {
    return this.key ? `The socket messages of member "${this.key}"` : "The actor's socket messages";
  }

  #takeUncaptured(): SocketAction[] {
    this.#longWait?.cancel();
    this.#longWait = undefined;
    this.#uncapturedBytes = 0;
    return this.#uncaptured.splice(0);
  }

  #withoutMessages(actions: readonly SocketAction[]): SocketAction[] {
    const kept = actions.filter((action) => !isMessage(action)).map(withoutSuccess);
    const dropped = actions.length - kept.length;
    if (dropped === 0) return kept;
    const owner = this.key && ` of member "${this.key}"`;
    console.error(
      `${count(dropped, "socket message")}${owner} went unsent, since the changes made with them were not stored.`,
    );
    return kept;
  }
}

/** The code and the reason of a close may speak of a change that has been undone, so the client is told of a failure. */
export function withoutSuccess(action: SocketAction): SocketAction {
  return action.kind === "close" ? { ...action, closing: Closing.failed } : action;
}

function isMessage({ kind }: SocketAction): boolean {
  return kind === "send" || kind === "broadcast";
}
