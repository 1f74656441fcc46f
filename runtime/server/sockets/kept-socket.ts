import { Queue } from "../../base/queue";
import type { KnownSocket, SocketEvent, SocketPhase } from "../../contracts/actors/socket-traffic";
import type { Closing } from "../../contracts/actors/sockets";
import type { SocketConnection } from "./socket-connection";

/** The worker has at most this many events of one socket, so that no client can fill its actor's mailbox. */
const WINDOW_EVENTS = 100;
/** A client is not read while more than this of its input is unfinished. */
const MAX_UNFINISHED_BYTES = 1024 * 1024;
const MAX_UNFINISHED_EVENTS = 4 * WINDOW_EVENTS;

/** One socket as the runtime keeps it, with those of its events that the actor has not finished. */
export class KeptSocket {
  phase: SocketPhase = "new";
  hasJoined = false;
  unfinishedMessages = 0;

  readonly #undelivered = new Queue<SocketEvent>();
  #deliveredEvents = 0;
  #unfinishedBytes = 0;
  #isOpening = false;
  #isPaused = false;

  constructor(
    readonly id: number,
    readonly key: string,
    public data: Uint8Array,
    readonly connection: SocketConnection,
  ) {}

  describe(): KnownSocket {
    const { id, key, data, phase, hasJoined } = this;
    return { id, key, data, phase, hasJoined };
  }

  add(event: SocketEvent): void {
    this.#undelivered.push(event);
    this.#unfinishedBytes += sizeOf(event);
    if (event.kind === "message") this.unfinishedMessages++;
    this.#paceClient();
  }

  /** Takes the next event to deliver, if the window has room. The event counts against it until `finish`. */
  takeNext(): SocketEvent | undefined {
    // An actor that runs several calls at once must still finish `onSocketOpen` before it gets the socket's messages.
    if (this.#isOpening || this.#deliveredEvents >= WINDOW_EVENTS) return undefined;
    const event = this.#undelivered.shift();
    if (!event) return undefined;
    this.#deliveredEvents++;
    this.#isOpening = event.kind === "open";
    return event;
  }

  finish(event: SocketEvent): void {
    this.#deliveredEvents--;
    this.#unfinishedBytes -= sizeOf(event);
    if (event.kind === "message") this.unfinishedMessages--;
    if (event.kind === "open") this.#isOpening = false;
    this.#paceClient();
  }

  close({ code, reason }: Closing): void {
    this.phase = "closed";
    this.#paceClient();
    this.connection.close(code, reason);
  }

  #paceClient(): void {
    const isBehind = this.#unfinishedBytes > MAX_UNFINISHED_BYTES || this.#undelivered.length > MAX_UNFINISHED_EVENTS;
    // A connection that is closing has to be read, or its client's close frame would never be seen.
    const mustPause = isBehind && this.phase !== "closed";
    if (mustPause === this.#isPaused) return;
    this.#isPaused = mustPause;
    if (mustPause) this.connection.pause();
    else this.connection.resume();
  }
}

function sizeOf(event: SocketEvent): number {
  return event.kind === "message" ? event.message.length : 0;
}
