import { randomId } from "../../base/ids";
import { count } from "../../base/words";
import { SocketTable } from "../../contracts/actors/socket-table";
import {
  SOCKET_HOOKS,
  type SocketAction,
  type SocketDelivery,
  type SocketEvent,
  type SocketKeeper,
  type SocketOutput,
  type SocketResumption,
} from "../../contracts/actors/socket-traffic";
import { Closing } from "../../contracts/actors/sockets";
import { KeptSocket } from "./kept-socket";
import type { OutgoingMessage, SocketConnection, SocketReceiver } from "./socket-connection";

/** What a link needs to know of its actor. */
export interface LinkOwner {
  /** How often a call of this method that a crash has interrupted is sent again, or -1 for no limit. */
  retriesOf(method: string): number;
  /** Writes a sentence to the actor's log. */
  note(text: string): void;
  /** A socket has come or gone. */
  changed(): void;
}

/** An event that has gone to a worker, and is not done. */
interface DeliveredEvent {
  readonly event: SocketEvent;
  readonly socket: KeptSocket;
  isRunning: boolean;
  retries: number;
}

/**
 * Joins the sockets of one actor or family to each of its runs in turn.
 *
 * Each socket's events reach the actor in order. An event stays here until the worker says that it is done, so the next
 * run gets the events that had not begun. A worker commits its output together with the changes that the output speaks
 * of, and the next run hands in what was committed. So a kill between a sync and the sending loses no message, and the
 * sequence numbers see to it that none is sent twice.
 */
export class SocketLink implements SocketKeeper {
  readonly #sockets = new SocketTable<KeptSocket>();
  /** By id. Each socket's events stand in their order. */
  readonly #delivered = new Map<number, DeliveredEvent>();
  /** The sockets that may have events to deliver. */
  readonly #due = new Set<KeptSocket>();
  #run = randomId();
  #lastSequence = 0;
  /** Whether the current run has yet to get the events that its predecessor has left. */
  #mustRedeliver = false;
  #lastId = 0;
  #deliver: ((delivery: SocketDelivery) => void) | undefined;
  #scheduled: NodeJS.Immediate | undefined;

  constructor(private readonly owner: LinkOwner) {}

  /** A socket counts until its actor has heard that it has closed. */
  get size(): number {
    return this.#sockets.size;
  }

  /** Takes ownership of the connection. `data` is encoded. */
  open(key: string, data: Uint8Array, connection: SocketConnection): SocketReceiver {
    const socket = new KeptSocket(++this.#lastId, key, data, connection);
    this.#sockets.add(socket);
    this.#add(socket, { kind: "open", id: ++this.#lastId, socket: socket.id, key, data });
    this.owner.changed();
    return {
      message: (message) => {
        if (socket.phase === "closed") return;
        this.#add(socket, { kind: "message", id: ++this.#lastId, socket: socket.id, message });
      },
      closed: (code, reason) => {
        this.#add(socket, { kind: "close", id: ++this.#lastId, socket: socket.id, code, reason });
      },
    };
  }

  /** Give `deliver` when a run takes calls, and nothing when it no longer does. Events wait meanwhile. */
  deliverTo(deliver: ((delivery: SocketDelivery) => void) | undefined): void {
    this.#deliver = deliver;
    this.#scheduleDelivery();
  }

  resume(stored: readonly SocketOutput[]): Promise<SocketResumption> {
    for (const output of stored) void this.carryOut(output);
    this.#run = randomId();
    this.#lastSequence = 0;
    this.#settleInterrupted();
    this.#mustRedeliver = true;
    return Promise.resolve({ run: this.#run, sockets: this.#sockets.all().map((socket) => socket.describe()) });
  }

  carryOut({ run, sequence, actions }: SocketOutput): Promise<void> {
    if (run === this.#run && sequence > this.#lastSequence) {
      this.#lastSequence = sequence;
      for (const action of actions) this.#act(action);
    }
    return Promise.resolve();
  }

  /** Closes every socket. The actor hears of each, as it does of any close. */
  closeAll({ code, reason }: Closing): void {
    for (const { connection } of this.#sockets.all()) connection.close(code, reason);
  }

  /** Closes every socket, or those of one member, and forgets their events. The actor hears nothing more of them. */
  dropAll(closing: Closing, key?: string): void {
    const sockets = key === undefined ? this.#sockets.all() : [...this.#sockets.ofMember(key)];
    for (const socket of sockets) this.#drop(socket, closing);
    for (const [id, { socket }] of this.#delivered) {
      if (!this.#sockets.get(socket.id)) this.#delivered.delete(id);
    }
  }

  #add(socket: KeptSocket, event: SocketEvent): void {
    if (!this.#sockets.get(socket.id)) return;
    socket.add(event);
    this.#due.add(socket);
    this.#scheduleDelivery();
  }

  /** The events of one turn of the event loop share a delivery, and so a commit. */
  #scheduleDelivery(): void {
    this.#scheduled ??= setImmediate(() => {
      this.#scheduled = undefined;
      if (!this.#deliver) return;
      const events = this.#takeEvents();
      if (events.length > 0) this.#deliver({ run: this.#run, events });
    });
  }

  #takeEvents(): SocketEvent[] {
    const events = this.#mustRedeliver ? [...this.#delivered.values()].map(({ event }) => event) : [];
    this.#mustRedeliver = false;
    for (const socket of this.#due) {
      for (let event = socket.takeNext(); event; event = socket.takeNext()) {
        this.#delivered.set(event.id, { event, socket, isRunning: false, retries: 0 });
        events.push(event);
      }
    }
    this.#due.clear();
    return events.sort((a, b) => a.id - b.id);
  }

  #act(action: SocketAction): void {
    switch (action.kind) {
      case "broadcast":
        return this.#broadcast(action.key, { message: action.message }, action.except);
      case "done":
        return this.#finish(action.event);
      case "waiting":
      case "running":
        for (const id of action.events) {
          const delivered = this.#delivered.get(id);
          if (delivered) delivered.isRunning = action.kind === "running";
        }
        return;
      default: {
        const socket = this.#sockets.get(action.socket);
        if (socket) this.#actOn(socket, action);
      }
    }
  }

  #actOn(socket: KeptSocket, action: Extract<SocketAction, { socket: number }>): void {
    switch (action.kind) {
      case "join":
        socket.hasJoined = true;
        if (socket.phase === "new") socket.phase = "open";
        return;
      case "send":
        return socket.connection.send({ message: action.message });
      case "data":
        socket.data = action.data;
        return;
      case "close":
        return socket.close(action.closing);
      case "drop":
        return this.#drop(socket, action.closing);
    }
  }

  #broadcast(key: string, message: OutgoingMessage, except: readonly number[] | undefined): void {
    for (const { id, phase, connection } of this.#sockets.ofMember(key)) {
      if (phase === "open" && !except?.includes(id)) connection.send(message);
    }
  }

  #finish(id: number): void {
    const delivered = this.#delivered.get(id);
    if (!delivered) return;
    const { event, socket } = delivered;
    this.#delivered.delete(id);
    socket.finish(event);
    if (event.kind === "close") return this.#forget(socket);
    if (!this.#sockets.get(socket.id)) return;
    this.#due.add(socket);
    this.#scheduleDelivery();
  }

  #drop(socket: KeptSocket, closing: Closing): void {
    socket.close(closing);
    this.#forget(socket);
  }

  #forget(socket: KeptSocket): void {
    this.#sockets.remove(socket);
    this.#due.delete(socket);
    this.owner.changed();
  }

  /** Decides the fate of the events that may have been running when the previous run ended. */
  #settleInterrupted(): void {
    let lostMessages = 0;
    for (const [id, delivered] of this.#delivered) {
      const { event, socket } = delivered;
      if (!delivered.isRunning) continue;
      delivered.isRunning = false;
      if (this.#takeRetry(delivered)) continue;
      if (event.kind === "message") lostMessages++;
      // The client may have missed what a new socket is sent, and gets that by connecting again.
      if (event.kind === "open") socket.close(Closing.interrupted);
      if (event.kind === "close")
        this.owner.note("An onSocketClose was cut short again, and is not run a further time.");
      this.#finish(id);
    }
    if (lostMessages === 0) return;
    const messages = count(lostMessages, "socket message was", "socket messages were");
    this.owner.note(
      `${messages} being handled when the previous run ended, and may not have taken effect. Set maxTaskRetries to have such messages delivered again.`,
    );
  }

  #takeRetry(delivered: DeliveredEvent): boolean {
    const { kind } = delivered.event;
    const allowed = this.owner.retriesOf(SOCKET_HOOKS[kind]);
    delivered.retries++;
    // No client is left that could make up for a close which its actor has missed.
    if (kind === "close" && delivered.retries === 1) return true;
    return allowed < 0 || delivered.retries <= allowed;
  }
}
