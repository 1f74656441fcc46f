import { messageOf } from "../../../base/thrown";
import type { UserMethod } from "../../../contracts/actors/classes";
import type { SocketAction } from "../../../contracts/actors/socket-traffic";
import { type ActorSocket, type BroadcastOptions, CloseCode, Closing } from "../../../contracts/actors/sockets";
import { troupeError } from "../../../contracts/errors/errors";
import { trimHostFrames } from "../../../contracts/errors/stack";
import type { Period } from "../../../rpc/period";
import { isExit } from "../exit";
import { hookFailureWarning } from "../failure-warnings";
import type { HostedSocket } from "./hosted-socket";
import type { Outbox } from "./outbox";
import { checkClose, toSocketMessage } from "./socket-arguments";
import type { SocketCall } from "./socket-call";
import type { SocketHub } from "./socket-hub";

export interface InstanceSocketsSpec {
  readonly hub: SocketHub;
  readonly key: string;
  readonly label: string;
  /** Where actions go: to the instance's durable state, which holds them until that is safe, or else to the hub. */
  readonly output: { send(action: SocketAction): void; readonly outbox?: Outbox | undefined };
  /** Absent if the instance has a process to itself. */
  readonly awake: Period | undefined;
}

/** The sockets of one instance, as its code sees them. This also runs the socket hooks. */
export class InstanceSockets {
  /** What the user's code holds, so that it gets the same object for a socket each time. */
  readonly #views = new WeakMap<HostedSocket, ActorSocket>();
  readonly #hosted = new WeakMap<ActorSocket, HostedSocket>();
  /** The sockets whose data the user's code has had in hand since the last call ended. */
  readonly #touched = new Set<HostedSocket>();

  constructor(private readonly spec: InstanceSocketsSpec) {}

  list(): ActorSocket[] {
    const { hub, key } = this.spec;
    return hub.openOf(key).map((socket) => this.#viewOf(socket));
  }

  broadcast(given: unknown, { except }: BroadcastOptions = {}): void {
    const { hub, key, output } = this.spec;
    const message = toSocketMessage(given);
    const ids = except && [except].flat().map((view) => this.#idOf(view));
    this.#checkAwake();
    if (hub.sockets.hasMember(key)) output.send({ kind: "broadcast", key, message, ...(ids && { except: ids }) });
  }

  /** Runs the hook of a call. What the hook throws is logged, since no caller waits for it. */
  run(call: SocketCall, object: object): Promise<void> | undefined {
    const { hub, output } = this.spec;
    hub.begin(call);
    // A commit that is made while the hook runs takes this along, and so tells the next run that the hook has had effects.
    if (output !== hub) output.send({ kind: "partlyDone", event: call.event.id });
    let result: unknown;
    try {
      result = this.#callHook(call, object);
    } catch (error) {
      this.#noteThrow(call, error);
    }
    if (!(result instanceof Promise)) {
      this.#finish(call);
      return undefined;
    }
    return result.then(
      () => this.#finish(call),
      (error: unknown) => {
        this.#noteThrow(call, error);
        this.#finish(call);
      },
    );
  }

  /** Passes on the changes to the sockets' data. Call this when a call has ended. */
  keepData(): void {
    for (const socket of this.#touched) {
      try {
        const data = socket.takeChangedData();
        if (data) this.spec.output.send({ kind: "data", socket: socket.id, data });
      } catch (error) {
        console.error(`${this.spec.label}: a change to a socket's data was undone. ${messageOf(error)}`);
      }
    }
    this.#touched.clear();
  }

  #callHook({ event, socket, method }: SocketCall, object: object): unknown {
    const hook = Reflect.get(object, method) as UserMethod | undefined;
    const view = this.#viewOf(socket);
    if (event.kind === "close") {
      socket.phase = "closed";
      return socket.hasJoined ? hook?.call(object, view, event.code, event.reason) : undefined;
    }
    // The actor has closed the socket, and wants nothing more from its client.
    if (socket.phase === "closed") return undefined;
    if (event.kind === "open") {
      this.#join(socket);
      return hook?.call(object, view);
    }
    if (hook) return hook.call(object, view, event.message);
    console.error(`${this.spec.label} has no onSocketMessage, so a socket that has sent a message is closed.`);
    return this.#close(socket, Closing.takesNoMessages);
  }

  #join(socket: HostedSocket): void {
    socket.phase = "open";
    socket.hasJoined = true;
    this.spec.output.send({ kind: "join", socket: socket.id });
  }

  #noteThrow(call: SocketCall, error: unknown): void {
    const { event, socket, method } = call;
    call.hasExited = isExit(error);
    if (call.hasExited || call.isAnswered) return;
    trimHostFrames(error);
    const hook = `${this.spec.label}.${method}`;
    console.error(`${hook} threw`, error);
    this.spec.hub.hookFailures.raise((earlier) => hookFailureWarning(hook, error, earlier));
    if (event.kind === "open") this.#close(socket, Closing.failed);
  }

  #finish({ event, socket, progress, isAnswered }: SocketCall): void {
    // The instance has ended while the hook ran. The socket and the event now belong to its successor.
    if (isAnswered) return;
    const { hub, output } = this.spec;
    if (output.outbox) {
      progress.hasReturned = true;
      progress.isPartlyDone ||= !output.outbox.withdraw("partlyDone", event.id);
      if (!progress.isPartlyDone) hub.send({ kind: "returned", event: event.id });
    }
    this.#touched.add(socket);
    this.keepData();
    output.send({ kind: "done", event: event.id });
  }

  #close(socket: HostedSocket, closing: Closing): void {
    if (socket.phase === "closed") return;
    socket.phase = "closed";
    this.spec.output.send({ kind: "close", socket: socket.id, closing });
  }

  #viewOf(socket: HostedSocket): ActorSocket {
    const existing = this.#views.get(socket);
    if (existing) return existing;
    const touched = this.#touched;
    const view: ActorSocket = {
      get data() {
        touched.add(socket);
        return socket.data;
      },
      set data(value) {
        touched.add(socket);
        socket.data = value;
      },
      send: (given) => {
        const message = toSocketMessage(given);
        this.#checkAwake();
        if (socket.phase === "open") this.spec.output.send({ kind: "send", socket: socket.id, message });
      },
      close: (code = CloseCode.normal, reason = "") => {
        checkClose(code, reason);
        this.#checkAwake();
        this.#close(socket, { code, reason });
      },
    };
    this.#views.set(socket, view);
    this.#hosted.set(view, socket);
    return view;
  }

  #idOf(view: ActorSocket): number {
    const socket = this.#hosted.get(view);
    if (socket) return socket.id;
    throw troupeError("INVALID_ARGUMENT", 'The option "except" of broadcast() takes sockets of this actor.');
  }

  /** The changes of an instance that has ended or fallen asleep are never stored, so it must not speak of them. */
  #checkAwake(): void {
    const { awake } = this.spec;
    if (awake?.hasEnded) throw awake.error;
  }
}
