import { ignore } from "../../../base/deferred";
import { messageOf } from "../../../base/thrown";
import { SocketTable } from "../../../contracts/actors/socket-table";
import type {
  SocketAction,
  SocketDelivery,
  SocketEvent,
  SocketKeeper,
  SocketOutput,
} from "../../../contracts/actors/socket-traffic";
import { Closing } from "../../../contracts/actors/sockets";
import { hasCode } from "../../../contracts/errors/errors";
import type { Inspection } from "../../../contracts/system-methods";
import { decodeValue, type ReviveHandle } from "../../../contracts/values/value-reader";
import { encodeValue } from "../../../contracts/values/value-writer";
import { Channel } from "../../../rpc/channel";
import type { IncomingCall, ReplyChannel } from "../../../rpc/incoming-call";
import type { StoredOutput } from "../../../storage/state-records";
import { HostedSocket } from "./hosted-socket";
import { SocketCall } from "./socket-call";

/**
 * The worker's end of the sockets of one actor or family; `SocketLink` is the runtime's. It turns events into calls, and
 * sends actions in batches, in the order in which it is given them.
 *
 * The runtime delivers an event again after a crash unless it knows that the event may have begun. So it is told that
 * before any hook runs. Most events begin as soon as they come, and a whole delivery shares that one write.
 */
export class SocketHub implements ReplyChannel {
  readonly sockets = new SocketTable<HostedSocket>();

  #run = "";
  #lastSequence = 0;
  /** The latest batch that the runtime is known to have. */
  #deliveredThrough = 0;
  #unsent: SocketAction[] = [];
  /** The calls that have come in this turn of the event loop. */
  #recentCalls: SocketCall[] = [];
  #scheduled: NodeJS.Immediate | undefined;

  constructor(
    private readonly keeper: SocketKeeper,
    private readonly revive: ReviveHandle,
  ) {}

  /** Takes over the sockets that earlier runs have had. `stored` is the output that those runs have committed. */
  async resume(stored: readonly StoredOutput[]): Promise<void> {
    const outputs = stored.map(({ link, sequence, bytes }): SocketOutput => {
      return { run: link, sequence, actions: decodeValue(bytes) as SocketAction[] };
    });
    const { run, sockets } = await this.keeper.resume(outputs);
    this.#run = run;
    for (const known of sockets) this.sockets.add(new HostedSocket(known, this.revive));
  }

  inspect(key: string): Pick<Inspection, "sockets"> {
    const open = [...this.sockets.ofMember(key)].filter(({ phase }) => phase === "open");
    return open.length > 0 ? { sockets: open.length } : {};
  }

  /** Gives `post` a call for each event. */
  receive({ run, events }: SocketDelivery, post: (call: IncomingCall) => void): void {
    this.#run = run;
    this.#announceRunning(events.map(({ id }) => id));
    for (const event of events) {
      const socket = this.#socketOf(event);
      if (socket) {
        const call = new SocketCall(this, event, socket);
        this.#recentCalls.push(call);
        post(call);
      } else {
        this.send({ kind: "done", event: event.id });
      }
    }
    this.#scheduleFlush();
  }

  /** Call this just before the call's hook runs. */
  begin(call: SocketCall): void {
    call.hasBegun = true;
    if (call.isKnownToWait) this.#announceRunning([call.event.id]);
  }

  /** Takes the answer of a `SocketCall`. A call whose hook has finished has sent its own `done`, with its changes. */
  reply(answered: IncomingCall): void {
    const call = answered as SocketCall;
    const { event, socket, failure } = call;
    if (call.isLeftToNextRun) return;
    if (event.kind === "close") this.sockets.remove(socket);
    if (!failure || call.hasExited) return;
    this.send({ kind: "done", event: event.id });
    // What the client has sent is lost, and a close is the only way to tell it so.
    if (socket.phase === "closed" || hasCode(failure.error, "RUNTIME_STOPPED")) return;
    const where = socket.key && ` in member "${socket.key}"`;
    console.error(`${call.method}${where} has failed, so its socket is closed: ${messageOf(failure.error)}`);
    socket.phase = "closed";
    this.send({ kind: "close", socket: socket.id, closing: Closing.failed });
  }

  /** Closes sockets whose member has ended. No hook hears of that, since a call would make the member again. */
  drop(sockets: Iterable<HostedSocket>, closing: Closing): void {
    for (const socket of sockets) {
      socket.phase = "closed";
      this.sockets.remove(socket);
      this.send({ kind: "drop", socket: socket.id, closing });
    }
  }

  /** Sends an action that waits for no commit, with the others of this turn of the event loop. */
  send(action: SocketAction): void {
    this.#unsent.push(action);
    this.#scheduleFlush();
  }

  /** What to commit, so that the next run can hand in `actions`. Give the same actions to `sendNow` right after the commit. */
  toStored(actions: readonly SocketAction[]): StoredOutput {
    this.flush();
    const bytes = encodeValue(actions, "messages");
    return { link: this.#run, sequence: this.#lastSequence + 1, deliveredThrough: this.#deliveredThrough, bytes };
  }

  sendNow(actions: readonly SocketAction[]): void {
    this.flush();
    this.#sendBatch(actions);
  }

  flush(): void {
    this.#sendBatch(this.#unsent.splice(0));
  }

  /** Sends the last actions of the run. */
  close(): void {
    clearImmediate(this.#scheduled);
    this.#endTurn();
  }

  #sendBatch(actions: readonly SocketAction[]): void {
    if (actions.length === 0) return;
    const sequence = ++this.#lastSequence;
    // If the runtime has gone, so have the sockets.
    this.keeper.carryOut({ run: this.#run, sequence, actions }).then(() => {
      this.#deliveredThrough = sequence;
    }, ignore);
  }

  #announceRunning(events: readonly number[]): void {
    this.#unsent.push({ kind: "running", events });
    this.flush();
    Channel.flushAll();
  }

  #scheduleFlush(): void {
    this.#scheduled ??= setImmediate(() => this.#endTurn());
  }

  #endTurn(): void {
    this.#scheduled = undefined;
    const waiting = this.#recentCalls.filter(({ hasBegun }) => !hasBegun);
    this.#recentCalls = [];
    for (const call of waiting) call.isKnownToWait = true;
    if (waiting.length > 0) this.#unsent.push({ kind: "waiting", events: waiting.map(({ event }) => event.id) });
    this.flush();
  }

  /** Gives nothing if the socket has been dropped. */
  #socketOf(event: SocketEvent): HostedSocket | undefined {
    const known = this.sockets.get(event.socket);
    if (known || event.kind !== "open") return known;
    const { socket: id, key, data } = event;
    const socket = new HostedSocket({ id, key, data, phase: "new", hasJoined: false }, this.revive);
    this.sockets.add(socket);
    return socket;
  }
}
