import { systemClock } from "../../../base/clock";
import { ignore } from "../../../base/deferred";
import { Queue } from "../../../base/queue";
import { messageOf } from "../../../base/thrown";
import { EventProgress } from "../../../contracts/actors/socket-retries";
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
import type { ActorSettings } from "../../../contracts/routing";
import type { Inspection } from "../../../contracts/system-methods";
import { decodeValue, type ReviveHandle } from "../../../contracts/values/value-reader";
import { encodeValue } from "../../../contracts/values/value-writer";
import { Channel } from "../../../rpc/channel";
import type { IncomingCall, ReplyChannel } from "../../../rpc/incoming-call";
import type { StoredOutput } from "../../../storage/state-records";
import { giveUpAsLost } from "../mailbox";
import { PassingWarning } from "../passing-warning";
import { HostedSocket } from "./hosted-socket";
import { SocketCall } from "./socket-call";

/**
 * The worker's end of the sockets of one actor or family; `SocketLink` is the runtime's. It turns events into calls, and
 * sends actions in batches, in the order in which it is given them.
 *
 * The runtime delivers an event again after a crash unless it knows that the event has begun. So it is told that, with a
 * write of its own, before each hook runs.
 */
export class SocketHub implements ReplyChannel {
  readonly sockets = new SocketTable<HostedSocket>();
  /** No caller gets what a socket hook throws. */
  readonly hookFailures = new PassingWarning(systemClock, () => this.onWarning());

  #run = "";
  #lastSequence = 0;
  /** The latest batch that the runtime is known to have. */
  #deliveredThrough = 0;
  #onDelivered: ((run: string, sequence: number) => void) | undefined;
  #unsent: SocketAction[] = [];
  #isFlushScheduled = false;
  /** The calls that have yet to go to a mailbox, in order. */
  readonly #unposted = new Queue<SocketCall>();
  #post: (call: IncomingCall) => void = ignore;
  #nextPosting: NodeJS.Immediate | undefined;

  constructor(
    private readonly keeper: SocketKeeper,
    private readonly revive: ReviveHandle,
    private readonly onWarning: () => void = ignore,
  ) {}

  /** Takes over the sockets that earlier runs have had. `stored` is the output that those runs have committed. */
  async resume(stored: readonly StoredOutput[]): Promise<void> {
    const outputs = stored.map(({ run, sequence, bytes }): SocketOutput => {
      return { run, sequence, actions: decodeValue(bytes) as SocketAction[] };
    });
    const { run, sockets } = await this.keeper.resume(outputs);
    this.#run = run;
    for (const known of sockets) this.sockets.add(new HostedSocket(known, this.revive));
  }

  openOf(key: string): HostedSocket[] {
    return [...this.sockets.ofMember(key)].filter(({ phase }) => phase === "open");
  }

  inspect(key: string): Pick<Inspection, "sockets"> {
    const { length } = this.openOf(key);
    return length > 0 ? { sockets: length } : {};
  }

  /** Gives `post` a call for each event. */
  receive({ run, events, repeats }: SocketDelivery, post: (call: IncomingCall) => void): void {
    this.#run = run;
    this.#post = post;
    const repeated = new Set(repeats);
    for (const event of events) {
      const socket = this.#socketOf(event);
      const progress = new EventProgress(event);
      progress.isRepeat = repeated.has(event.id);
      if (socket) this.#unposted.push(new SocketCall(this, progress, socket));
      else this.send({ kind: "done", event: event.id });
    }
    if (!this.#nextPosting) this.#postCalls();
  }

  /** Takes over the calls of a member that has failed while its run goes on, and passes on those that may come again. */
  redeliver(key: string, calls: readonly SocketCall[], rules: ActorSettings): void {
    // The calls of other members go first, or a member that keeps failing would hold them up for ever.
    const later: SocketCall[] = [];
    for (const call of this.#unposted.drain()) (call.key === key ? later : this.#unposted).push(call);
    for (const call of calls) {
      const { progress, socket, event } = call;
      const hasBegun = progress.hasBegun;
      if (hasBegun) giveUpAsLost(call);
      if (progress.takeRepeat(rules)) {
        this.#unposted.push(hasBegun ? new SocketCall(this, progress, socket) : call);
        continue;
      }
      console.error(progress.describeLoss(socket.key));
      if (event.kind === "open") this.#close(socket, Closing.interrupted);
      if (event.kind === "close") this.sockets.remove(socket);
      this.send({ kind: "done", event: event.id });
    }
    for (const call of later) this.#unposted.push(call);
    this.#postInNextTurn();
  }

  /** Call this just before the call's hook runs. */
  begin({ progress, event }: SocketCall): void {
    progress.hasBegun = true;
    this.#unsent.push({ kind: "begun", event: event.id });
    this.flush();
    Channel.flushAll();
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
    this.#close(socket, Closing.failed);
  }

  /** Closes sockets whose member has ended. No hook hears of that, since a call would make the member again. */
  drop(sockets: Iterable<HostedSocket>, closing: Closing): void {
    for (const socket of sockets) {
      socket.phase = "closed";
      this.sockets.remove(socket);
      this.send({ kind: "drop", socket: socket.id, closing });
    }
  }

  /** Sends an action that waits for no commit, with the others of this tick. */
  send(action: SocketAction): void {
    this.#unsent.push(action);
    if (this.#isFlushScheduled) return;
    this.#isFlushScheduled = true;
    process.nextTick(() => {
      this.#isFlushScheduled = false;
      this.flush();
    });
  }

  /** What to commit, so that the next run can hand in `actions`. Give the same actions to `sendNow` right after the commit. */
  toStored(actions: readonly SocketAction[]): StoredOutput {
    // A kill is likeliest during the sync, and the runtime must know by then which hooks have returned.
    this.flush();
    Channel.flushAll();
    const bytes = encodeValue(actions, "messages");
    return { run: this.#run, sequence: this.#lastSequence + 1, deliveredThrough: this.#deliveredThrough, bytes };
  }

  /** Tells the store of each batch that the runtime has got, and that need not be kept any longer. */
  onDelivered(listener: (run: string, sequence: number) => void): void {
    this.#onDelivered = listener;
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
    clearImmediate(this.#nextPosting);
    this.hookFailures.clear();
    this.flush();
  }

  #sendBatch(actions: readonly SocketAction[]): void {
    if (actions.length === 0) return;
    const sequence = ++this.#lastSequence;
    // If the runtime has gone, so have the sockets.
    this.keeper.carryOut({ run: this.#run, sequence, actions }).then(() => {
      this.#deliveredThrough = sequence;
      this.#onDelivered?.(this.#run, sequence);
    }, ignore);
  }

  /** A repeated event may be what has caused a crash, so it gets a turn of its own and takes no other event with it. */
  #postCalls(): void {
    this.#nextPosting = undefined;
    for (let call = this.#unposted.shift(); call; call = this.#unposted.shift()) {
      // A call would make the member of a dropped socket again.
      if (this.sockets.get(call.socket.id)) this.#post(call);
      else this.send({ kind: "done", event: call.event.id });
      if (call.progress.isRepeat) return this.#postInNextTurn();
    }
  }

  #postInNextTurn(): void {
    this.#nextPosting ??= setImmediate(() => this.#postCalls());
  }

  #close(socket: HostedSocket, closing: Closing): void {
    socket.phase = "closed";
    this.send({ kind: "close", socket: socket.id, closing });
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
