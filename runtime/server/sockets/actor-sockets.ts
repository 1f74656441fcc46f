import type { ChangeNotifier } from "../../base/change-notifier";
import { type Clock, sleep } from "../../base/clock";
import { ignore } from "../../base/deferred";
import { count } from "../../base/words";
import { SOCKET_HOOKS } from "../../contracts/actors/socket-traffic";
import { Closing } from "../../contracts/actors/sockets";
import { troupeError } from "../../contracts/errors/errors";
import type { Death } from "../actors/death";
import type { SupervisedActor } from "../actors/supervised-actor";
import type { Supervisor } from "../actors/supervisor";
import type { Logs } from "../logs";
import type { StopDeadline } from "../stop-deadline";
import type { SocketConnection, SocketReceiver } from "./socket-connection";
import { SocketLink } from "./socket-link";

/** An actor, or one member of a family. */
export interface SocketOwner {
  readonly actorId: string;
  /** Empty for an actor. */
  readonly key: string;
}

/** How long a stop of the runtime waits for actors to finish their messages, and then to hear that their sockets have closed. */
const ANSWER_MS = 5000;
const CLOSE_MS = 2000;
const DRAIN_POLL_MS = 10;
const NO_RECEIVER: SocketReceiver = { message: ignore, closed: ignore };

/** The sockets that deployments have handed to actors. */
export class ActorSockets {
  /** By the id of the actor. A link lasts from the actor's first socket to its death. */
  readonly #links = new Map<string, SocketLink>();
  #isDraining = false;

  constructor(
    private readonly supervisor: Supervisor,
    private readonly logs: Pick<Logs, "note">,
    private readonly changes: ChangeNotifier,
    private readonly clock: Clock,
  ) {}

  /** Waits until the actor is alive. Rejects if it is dead, cannot start, or takes no sockets. */
  async untilReady(actorId: string, signal: AbortSignal): Promise<void> {
    await this.supervisor.locate(actorId, signal);
    const actor = this.supervisor.find(actorId);
    if (!actor) throw this.supervisor.deathOf(actorId);
    if (Object.values(SOCKET_HOOKS).some((hook) => actor.methods.includes(hook))) return;
    const advice = "Give its class the method onSocketOpen, onSocketMessage or onSocketClose.";
    throw troupeError("METHOD_NOT_FOUND", `${actor.spec.subject} takes no sockets. ${advice}`);
  }

  /** Takes ownership of the connection. `data` is encoded. */
  open({ actorId, key }: SocketOwner, data: Uint8Array, connection: SocketConnection): SocketReceiver {
    const actor = this.supervisor.find(actorId);
    if (actor && !this.#isDraining) return this.#linkTo(actor).open(key, data, connection);
    const { code, reason } = this.#isDraining ? Closing.stopping : Closing.ended;
    connection.close(code, reason);
    return NO_RECEIVER;
  }

  countOf(actorId: string): number {
    return this.#links.get(actorId)?.size ?? 0;
  }

  /** Closes the sockets of an actor, a family or one member whose state has been discarded, so that clients begin anew. */
  dropAfterReset(actorId: string, key?: string): void {
    this.#links.get(actorId)?.dropAll(Closing.reset, key);
  }

  /** Lets the actors answer the messages that they have, closes every socket, and gives them a moment to hear of that. */
  async drain(deadline: StopDeadline): Promise<void> {
    this.#isDraining = true;
    const links = [...this.#links];
    const areAnswered = (): boolean => links.every(([, link]) => link.unfinishedMessages === 0);
    await this.#waitUntil(areAnswered, ANSWER_MS);
    for (const [, link] of links) link.closeAll(Closing.stopping);
    await this.#waitUntil(() => links.every(([, link]) => link.size === 0), CLOSE_MS);
    for (const [id, { unfinishedMessages }] of links) {
      const subject = this.supervisor.find(id)?.spec.subject;
      if (!subject || unfinishedMessages === 0) continue;
      const messages = count(unfinishedMessages, "message");
      deadline.cutShort(`${subject} had not finished ${messages} from its sockets, which may not have taken effect.`);
    }
  }

  async #waitUntil(isDone: () => boolean, limitMs: number): Promise<void> {
    const endMs = this.clock.monotonicMs() + limitMs;
    while (!isDone() && this.clock.monotonicMs() < endMs) await sleep(this.clock, DRAIN_POLL_MS);
  }

  #linkTo(actor: SupervisedActor): SocketLink {
    const { id } = actor.spec;
    const existing = this.#links.get(id);
    if (existing) return existing;
    const link = new SocketLink({
      rules: () => actor.spec.policy,
      note: (text) => this.logs.note(actor.spec.log, text),
      changed: () => this.changes.notify(),
    });
    this.#links.set(id, link);
    actor.sockets = link;
    followRun(actor, link);
    const unsubscribe = actor.changes.subscribe(() => {
      followRun(actor, link);
      if (!actor.death) return;
      unsubscribe();
      this.#links.delete(id);
      void dropAtEnd(actor, actor.death, link);
    });
    return link;
  }
}

function followRun({ location, worker, spec }: SupervisedActor, link: SocketLink): void {
  if (!location || !worker) return link.deliverTo(undefined);
  // The link keeps the events of a delivery that fails, for the next run.
  link.deliverTo((delivery) => void worker.ask("deliver", spec.host.address, delivery).catch(ignore));
}

/** An actor that is dead may still be running its `onStop`, and sending its last messages. */
async function dropAtEnd(actor: SupervisedActor, { isExpected }: Death, link: SocketLink): Promise<void> {
  await actor.ended().catch(ignore);
  link.dropAll(isExpected ? Closing.ended : Closing.failed);
}
