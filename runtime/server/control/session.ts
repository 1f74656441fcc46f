import { setMaxListeners } from "node:events";
import type { Socket } from "node:net";
import type { WebSocket } from "ws";
import type * as z from "zod/mini";
import { ignore } from "../../base/deferred";
import { randomId } from "../../base/ids";
import { messageOf } from "../../base/thrown";
import {
  controlMethods,
  type Method,
  type Params,
  PARTING_METHODS,
  requestEnvelope,
  type Result,
  type ServerMessage,
} from "../../contracts/control";
import { clientClosed, diskFull, runtimeStopped, troupeError, TroupeError } from "../../contracts/errors/errors";
import { toWireError } from "../../contracts/errors/wire-error";
import { MAX_UNREAD_BYTES } from "../../contracts/limits";
import { check, checkNesting } from "../../contracts/options/check";
import type { ClientRole } from "../../contracts/runtime";
import { Inbox } from "./inbox";

type Request = z.output<typeof requestEnvelope>;

/** A request whose result is `null` needs no return value. */
// eslint-disable-next-line @typescript-eslint/no-invalid-void-type -- It is a return type wherever it is used.
type HandlerResult<M extends Method> = Result<M> extends null ? void : Result<M>;

export type Handlers = {
  readonly [M in Method]: (params: Params<M>, session: Session) => HandlerResult<M> | Promise<HandlerResult<M>>;
};

/**
 * One client's control connection. It checks each request, hands it to its handler, and sends exactly one answer.
 * Whatever the client owns, such as an unnamed actor or a pool worker, is ended when the connection ends. A request
 * that the runtime gets to only after that is not carried out.
 */
export class Session {
  /** Known once the client has said hello. */
  role: ClientRole | undefined;
  pid: number | undefined;
  /** Set for a program that an editor has launched under the debugger. */
  debugWatch: string | undefined;
  readonly #id = randomId(8);

  #isGone = false;
  readonly #waits = new AbortController();
  readonly #answering = new Set<Promise<void>>();
  readonly #cleanUps = new Set<() => void>();
  readonly #inbox: Inbox<Request>;
  #isStopping = false;

  constructor(
    private readonly ws: WebSocket,
    transport: Socket,
    private readonly handlers: Handlers,
  ) {
    setMaxListeners(0, this.#waits.signal);
    this.#inbox = new Inbox(transport, (request) => this.#answer(request));
    ws.on("message", (data: Buffer) => this.#receive(data))
      .on("error", ignore)
      .on("close", () => {
        this.#waits.abort(clientClosed());
        this.#inbox.flush();
        this.#isGone = true;
        for (const end of this.#cleanUps) end();
      });
  }

  /** A name by which stored records can tell this connection from others. */
  get name(): string {
    return `${this.role ?? "client"}-${this.#id}`;
  }

  /** Has `end` called when the connection has ended, unless the returned function is called first. */
  own(end: () => void): () => void {
    if (this.#isGone) queueMicrotask(end);
    else this.#cleanUps.add(end);
    return () => void this.#cleanUps.delete(end);
  }

  /** For requests that wait: aborts when the connection has ended or the runtime is stopping. */
  get signal(): AbortSignal {
    return this.#waits.signal;
  }

  /**
   * Resolves once the message has been handed to the system, or once it is clear that it never can be.
   *
   * While the client is far behind with reading its answers, the runtime reads no further requests from it. The client
   * never stops reading in the same way, because then each end could wait for the other.
   */
  send(message: ServerMessage): Promise<void> {
    const { ws } = this;
    const sent = new Promise<void>((resolve) => ws.send(JSON.stringify(message), () => resolve()));
    if (ws.bufferedAmount > MAX_UNREAD_BYTES && !ws.isPaused) {
      ws.pause();
      void sent.then(() => ws.resume());
    }
    return sent;
  }

  /**
   * Says that the runtime is stopping, and resolves when the requests under way have their answers. Later requests are left
   * unanswered, which tells the client that it may send them to the next runtime.
   */
  async announceStop(): Promise<void> {
    this.#isStopping = true;
    void this.send({ event: "stopping" });
    this.#waits.abort(runtimeStopped());
    await Promise.all(this.#answering);
  }

  #receive(data: Buffer): void {
    const envelope = requestEnvelope.safeParse(parseJson(data)).data;
    if (!envelope) return this.ws.close(1007, "A request is a JSON object with an id, a method and params.");
    this.#inbox.add(envelope);
  }

  #answer({ id, method, params }: Request): void {
    if (this.#isStopping && method !== "hello") return;
    if (this.ws.readyState !== this.ws.OPEN && !PARTING_METHODS.has(method)) return;
    const answering = this.#perform(method, params).then(
      (result) => this.send({ id, result: result ?? null }),
      (error: unknown) => this.send({ id, error: toWireError(asTroupeError(error, method)) }),
    );
    this.#answering.add(answering);
    void answering.then(() => this.#answering.delete(answering));
  }

  async #perform(name: string, params: unknown): Promise<unknown> {
    if (!Object.hasOwn(controlMethods, name)) throw troupeError("INVALID_ARGUMENT", `There is no request "${name}".`);
    if (name !== "hello" && !this.role) throw troupeError("INVALID_ARGUMENT", 'The first request must be "hello".');
    const method = name as Method;
    const handler = this.handlers[method] as (params: unknown, session: Session) => unknown;
    checkNesting(params);
    return await handler(check(controlMethods[method].params, params, "request"), this);
  }
}

function parseJson(data: Buffer): unknown {
  try {
    return JSON.parse(data.toString());
  } catch {
    return undefined;
  }
}

/** What the client is told of a failed request. A fault in Troupe's own code is also logged. */
export function asTroupeError(error: unknown, method: string): TroupeError {
  const known = error instanceof TroupeError ? error : diskFull(error);
  if (known) return known;
  console.error(`The request ${method} failed:`, error);
  return troupeError("INTERNAL", `The runtime could not do that: ${messageOf(error)}. Its log has the details.`, {
    cause: error,
  });
}
