import type { Socket } from "node:net";

/** A client that never pauses has its requests carried out all the same. A turn reads up to 2 MiB. */
const MAX_TURNS = 16;

/**
 * Holds a client's requests back until all that the client has sent so far has been read, which takes two turns of the
 * event loop. While the runtime is frozen or busy, requests wait in the socket, and their client may give up. The end of
 * the connection then lies right behind them, and must be seen before any of them is carried out.
 */
export class Inbox<Request> {
  #requests: Request[] = [];

  /** `deliver` gets the requests in order. */
  constructor(
    private readonly transport: Pick<Socket, "bytesRead">,
    private readonly deliver: (request: Request) => void,
  ) {}

  add(request: Request): void {
    this.#requests.push(request);
    // This runs at the end of the present turn, which does no more reading.
    if (this.#requests.length === 1) setImmediate(() => this.#deliverOnceQuiet(MAX_TURNS));
  }

  /** Delivers at once whatever is held back. */
  flush(): void {
    const requests = this.#requests;
    this.#requests = [];
    for (const request of requests) this.deliver(request);
  }

  #deliverOnceQuiet(turnsLeft: number): void {
    const { bytesRead } = this.transport;
    setImmediate(() => {
      if (this.transport.bytesRead === bytesRead || turnsLeft === 0) this.flush();
      else this.#deliverOnceQuiet(turnsLeft - 1);
    });
  }
}
