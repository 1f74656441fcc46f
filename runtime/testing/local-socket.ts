import { ChangeNotifier } from "../base/change-notifier";
import { deferred, type Deferred, ignore, settlesWithin } from "../base/deferred";
import { CloseCode, type Closing, type SocketMessage } from "../contracts/actors/sockets";
import { troupeError } from "../contracts/errors/errors";
import type { SocketConnection, SocketReceiver } from "../server/sockets/socket-connection";
import { checkClose, toSocketMessage } from "../worker/actors/sockets/socket-arguments";
import { optional } from "./awaitable";
import type { TestSocket } from "./api";

export interface LocalSocketSpec {
  readonly maxMessageMb: number;
  open(connection: SocketConnection): SocketReceiver;
  /** Keeps the actor's timers going until the promise has settled. */
  waitFor<Value>(promise: Promise<Value>): Promise<Value>;
}

const DEFAULT_TIMEOUT_S = 3;

/** One client of a test actor. The test gets `client`, and the link gets `connection`. */
export class LocalSocket {
  readonly client: TestSocket<SocketMessage>;
  readonly connection: SocketConnection = {
    send: ({ message }) => this.#receive(message),
    close: (code, reason) => void this.#close({ code, reason }),
    pause: ignore,
    resume: ignore,
  };
  readonly opened: Promise<void>;

  readonly #receiver: SocketReceiver;
  readonly #messages: SocketMessage[] = [];
  readonly #changes = new ChangeNotifier();
  /** For each event that has not reached the actor yet, in order, what the client has been promised. */
  readonly #awaited: Deferred<void>[] = [];
  readonly #unsettled = new Set<Deferred<void>>();
  #given = 0;
  #closed: { readonly closing: Closing; readonly heard: Promise<void> } | undefined;

  constructor(private readonly spec: LocalSocketSpec) {
    const closing = (): Closing | undefined => this.#closed?.closing;
    this.client = {
      messages: this.#messages,
      get closed() {
        return closing();
      },
      send: (message) => this.#send(message),
      next: (options) => this.#next(options?.timeoutS ?? DEFAULT_TIMEOUT_S),
      close: (code = CloseCode.normal, reason = "") => {
        checkClose(code, reason);
        return this.#close({ code, reason });
      },
    };
    this.opened = this.#newOutcome();
    this.#receiver = spec.open(this.connection);
  }

  /** Call this when the socket's next event has reached the actor. */
  takeOutcome(): Deferred<void> | undefined {
    return this.#awaited.shift();
  }

  /** For a socket whose events will never be handled. */
  drop(error: Error): void {
    for (const outcome of this.#unsettled) outcome.reject(error);
  }

  #send(given: unknown): Promise<void> {
    const message = toSocketMessage(given);
    if (this.#closed) return Promise.reject(closedError(this.#closed.closing, "Nothing can be sent"));
    const { maxMessageMb } = this.spec;
    if (Buffer.byteLength(message) > maxMessageMb * 1024 ** 2) {
      return this.#close({ code: CloseCode.messageTooBig, reason: `A message can have at most ${maxMessageMb} MiB.` });
    }
    this.#receiver.message(message);
    return this.#newOutcome();
  }

  #receive(message: SocketMessage): void {
    if (this.#closed) return;
    // The clients of a broadcast must not share its bytes.
    this.#messages.push(typeof message === "string" ? message : Uint8Array.from(message));
    this.#changes.notify();
  }

  async #next(timeoutS: number): Promise<SocketMessage> {
    const giveUp = new AbortController();
    const hasMessage = (): boolean => this.#given < this.#messages.length;
    let message: SocketMessage | undefined;
    const taken = this.#changes.until(() => {
      if (hasMessage()) message ??= this.#messages[this.#given++];
      return message !== undefined || this.#closed !== undefined;
    }, giveUp.signal);
    await settlesWithin(taken, timeoutS * 1000);
    giveUp.abort();
    if (message !== undefined) return message;
    if (this.#closed) throw closedError(this.#closed.closing, "No further message can come");
    const advice = "A message that follows an unsaved change waits for the end of its call, or for save().";
    throw troupeError("CALL_TIMEOUT", `No message came within ${timeoutS} s. ${advice}`);
  }

  #close(closing: Closing): Promise<void> {
    if (this.#closed) return this.#closed.heard;
    this.#closed = { closing, heard: this.#newOutcome() };
    this.#changes.notify();
    this.#receiver.closed(closing.code, closing.reason);
    return this.#closed.heard;
  }

  #newOutcome(): Promise<void> {
    const outcome = deferred();
    this.#awaited.push(outcome);
    this.#unsettled.add(outcome);
    return optional(this.spec.waitFor(outcome.promise).finally(() => this.#unsettled.delete(outcome)));
  }
}

function closedError({ code, reason }: Closing, consequence: string): Error {
  return troupeError("CLOSED", `${consequence}, since the socket was closed with ${code}${reason && ` (${reason})`}.`);
}
