import { type Deferred, ignore } from "../base/deferred";
import { SOCKET_HOOKS } from "../contracts/actors/socket-traffic";
import { Closing, type SocketMessage } from "../contracts/actors/sockets";
import { redeemTicket, type RequestedHandOver, TICKET_HEADER, TICKET_STATUS } from "../contracts/deployments/hand-over";
import { upgradeOptions } from "../contracts/deployments/options";
import { troupeError } from "../contracts/errors/errors";
import { encodeValue } from "../contracts/values/value-writer";
import { SocketLink } from "../server/sockets/socket-link";
import type { SocketCall } from "../worker/actors/sockets/socket-call";
import { awaitable } from "./awaitable";
import type { ClassWatcher } from "./class-watcher";
import { LocalSocket } from "./local-socket";
import type { Plan } from "./plan";
import type { TestSocket } from "./api";

/** What the sockets need of their actor. */
export interface SocketActor {
  readonly watcher: ClassWatcher;
  readonly methods: readonly string[];
  whenAlive(): Promise<void>;
  interruption(): Error;
  waitFor<Value>(promise: Promise<Value>): Promise<Value>;
}

const socketOptions = upgradeOptions.pick("data", "maxMessageMb");

/** Stands in for the front door: joins a test's clients to the runtime's own `SocketLink`, and follows their events. */
export class LocalSockets {
  readonly link: SocketLink;
  /** The link gives a socket its id, which first shows in the open event beside the socket's data. */
  readonly #byData = new Map<Uint8Array, LocalSocket>();
  readonly #byId = new Map<number, LocalSocket>();
  /** By the id of the event, which may come again after a restart. */
  readonly #outcomes = new Map<number, Deferred<void> | undefined>();

  constructor(
    private readonly plan: Plan,
    private readonly actor: SocketActor,
  ) {
    const { rules } = plan.host;
    this.link = new SocketLink({
      rules: () => rules,
      note: (text) => console.warn(text),
      changed: ignore,
    });
  }

  open<Message extends SocketMessage>(given: object = {}): TestSocket<Message> & Promise<TestSocket<Message>> {
    const { data, maxMessageMb } = given instanceof Response ? this.#termsOfUpgrade(given) : termsOf(given);
    const socket = new LocalSocket({
      maxMessageMb,
      open: (connection) => this.link.open(this.plan.key, data, connection),
      waitFor: (promise) => this.actor.waitFor(promise),
    });
    this.#byData.set(data, socket);
    const accepted = this.#checkActor().catch((error: unknown) => {
      socket.connection.close(Closing.failed.code, Closing.failed.reason);
      socket.drop(error as Error);
      throw error;
    });
    return awaitable(
      socket.client as TestSocket<Message>,
      accepted.then(() => socket.opened),
    );
  }

  /** Tells the client that caused the call's event how that has ended. */
  follow(call: SocketCall, answered: Promise<void>): void {
    const { event } = call;
    if (event.kind === "open") this.#byId.set(event.socket, this.#byData.get(event.data) as LocalSocket);
    if (!this.#outcomes.has(event.id)) this.#outcomes.set(event.id, this.#byId.get(event.socket)?.takeOutcome());
    const outcome = this.#outcomes.get(event.id);
    void answered.then(() => {
      if (call.isLeftToNextRun && !call.hasBegun) return;
      const interruption = call.isLeftToNextRun ? { error: this.actor.interruption() } : undefined;
      const failure = this.actor.watcher.failureOf(call) ?? call.failure ?? interruption;
      // An actor that is not durable sends its messages at the end of this turn of the event loop.
      setImmediate(() => (failure ? outcome?.reject(failure.error) : outcome?.resolve()));
    });
  }

  /** For an actor that is dead. */
  dropAll(closing: Closing, death: Error): void {
    this.link.dropAll(closing);
    for (const socket of this.#byData.values()) socket.drop(death);
  }

  async #checkActor(): Promise<void> {
    await this.actor.whenAlive();
    if (Object.values(SOCKET_HOOKS).some((hook) => this.actor.methods.includes(hook))) return;
    const advice = "Give its class the method onSocketOpen, onSocketMessage or onSocketClose.";
    throw troupeError("METHOD_NOT_FOUND", `${this.plan.subject} takes no sockets. ${advice}`);
  }

  #termsOfUpgrade({ status, headers }: Response): Terms {
    const requested = status === TICKET_STATUS ? redeemTicket(headers.get(TICKET_HEADER) ?? "") : undefined;
    if (!requested) {
      const message = `This response (${status}) hands over no socket: it is a refusal, is not from upgrade(), or has been used.`;
      throw troupeError("INVALID_ARGUMENT", message);
    }
    if (requested.owner.kind === "actor" && requested.owner.id === this.plan.id) return requested;
    const advice = 'A family that is asked for by its name finds testActor(Class, { name: "…", key: "…" }).';
    throw troupeError(
      "INVALID_ARGUMENT",
      `upgrade() has handed this socket to another actor. Use that one's openSocket(). ${advice}`,
    );
  }
}

type Terms = Pick<RequestedHandOver, "data" | "maxMessageMb">;

function termsOf(given: object): Terms {
  const { data, maxMessageMb } = socketOptions.withDefaults(socketOptions.check(given, "options of openSocket()"));
  return { data: encodeValue(data, "data"), maxMessageMb };
}
