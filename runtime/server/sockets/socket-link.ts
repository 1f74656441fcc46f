import { randomId } from "../../base/ids";
import { EventProgress } from "../../contracts/actors/socket-retries";
import { SocketTable } from "../../contracts/actors/socket-table";
import type {
  SocketAction,
  SocketDelivery,
  SocketEvent,
  SocketKeeper,
  SocketOutput,
  SocketResumption,
} from "../../contracts/actors/socket-traffic";
import { Closing } from "../../contracts/actors/sockets";
import type { ActorSettings } from "../../contracts/routing";
import { KeptSocket } from "./kept-socket";
import type { OutgoingMessage, SocketConnection, SocketReceiver } from "./socket-connection";

/** What a link needs to know of its actor. */
export interface LinkOwner {
  rules(): ActorSettings | undefined;
  /** Writes a sentence to the actor's log. */
  note(text: string): void;
  /** A socket has come or gone. */
  changed(): void;
}

/** An event that has gone to a worker, and is not done. */
interface DeliveredEvent {
  readonly socket: KeptSocket;
  readonly progress: EventProgress;
}

/**
 * Joins the sockets of one actor or family to each of its runs in turn.
 *
 * Each socket's events reach the actor in order. An event stays here until the worker says that it is done, so the next
 * run gets those that `EventProgress` allows. A worker commits its output together with the changes that the output speaks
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
  #isDeliveryScheduled = false;

  constructor(private readonly owner: LinkOwner) {}

  /** A socket counts until its actor has heard that it has closed. */
  get size(): number {
    return this.#sockets.size;
  }

  /** How many messages from clients the actor has not finished. */
  get unfinishedMessages(): number {
    return this.#sockets.all().reduce((sum, { unfinishedMessages }) => sum + unfinishedMessages, 0);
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
    if (this.#isDeliveryScheduled) return;
    this.#isDeliveryScheduled = true;
    setImmediate(() => {
      this.#isDeliveryScheduled = false;
      if (!this.#deliver) return;
      const taken = this.#takeEvents();
      if (taken.length === 0) return;
      const repeats = taken.filter(({ isRepeat }) => isRepeat).map(({ event }) => event.id);
      this.#deliver({ run: this.#run, events: taken.map(({ event }) => event), repeats });
    });
  }

  #takeEvents(): EventProgress[] {
    const taken = this.#mustRedeliver ? [...this.#delivered.values()].map(({ progress }) => progress) : [];
    this.#mustRedeliver = false;
    for (const socket of this.#due) {
      for (let event = socket.takeNext(); event; event = socket.takeNext()) {
        const progress = new EventProgress(event);
        this.#delivered.set(event.id, { socket, progress });
        taken.push(progress);
      }
    }
    this.#due.clear();
    return taken.sort((a, b) => a.event.id - b.event.id);
  }

  #act(action: SocketAction): void {
    if (action.kind === "broadcast") return this.#broadcast(action.key, { message: action.message }, action.except);
    if ("event" in action) return this.#noteProgress(action);
    const socket = this.#sockets.get(action.socket);
    if (socket) this.#actOn(socket, action);
  }

  #noteProgress({ kind, event }: Extract<SocketAction, { event: number }>): void {
    const progress = this.#delivered.get(event)?.progress;
    if (!progress) return;
    if (kind === "done") return this.#finish(event);
    // A commit says this too, in case the process died before its other notes were read.
    progress.hasBegun = true;
    if (kind === "partlyDone") progress.isPartlyDone = true;
    else progress.hasReturned = kind === "returned";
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
    const { socket } = delivered;
    const { event } = delivered.progress;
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

  #settleInterrupted(): void {
    for (const [id, { socket, progress }] of this.#delivered) {
      if (progress.takeRepeat(this.owner.rules())) continue;
      this.owner.note(progress.describeLoss(socket.key));
      if (progress.event.kind === "open") socket.close(Closing.interrupted);
      this.#finish(id);
    }
  }
}
