import { KeepAlive } from "../../base/keep-alive";
import { Queue } from "../../base/queue";
import { hasCode } from "../../contracts/errors/errors";
import { fromWireError } from "../../contracts/errors/wire-error";
import type { ActorLocation, ActorSettings } from "../../contracts/routing";
import type { Call, CallDestination, CallOutcome, Route } from "../../rpc/call";
import type { Connections } from "../../rpc/connections";
import type { RequestOptions } from "../control/control";
import type { ProcessControl } from "../instance-control";

/** One incarnation of the actor, and the calls that it has not answered. */
interface ActorDestination extends CallDestination {
  readonly location: ActorLocation;
  inFlight: number;
  readonly returned: Call[];
  readonly lost: Call[];
  /** False from the first sign that this incarnation has left. */
  isUsable: boolean;
}

/**
 * The route from this process to one actor. It follows the actor across restarts.
 *
 * Calls reach the actor in the order in which they were made. To keep that order, nothing is sent to a new incarnation
 * until every call to the old incarnation has come back. The calls that are to be sent again then go first.
 */
export class ActorLink implements Route {
  readonly delayedCalls = new Map<string, Promise<void>>();
  policy: ActorSettings | undefined;

  readonly #waiting = new Queue<Call>();
  readonly #keepAlive = new KeepAlive();
  #destination: ActorDestination | undefined;
  #isLocating = false;

  /**
   * `identify` gives the actor's id. It is asked before each search, since a family that is created anew has a new id.
   */
  constructor(
    readonly address: string,
    private readonly control: ProcessControl,
    private readonly connections: Pick<Connections, "to"> & Pick<Route, "closing">,
    private readonly identify: () => Promise<string> | string,
  ) {}

  get closing(): AbortSignal | undefined {
    return this.connections.closing;
  }

  submit(call: Call): void {
    const destination = this.#destination;
    if (destination?.isUsable && !destination.peer.isClosed) return this.#send(call, destination);
    this.#waiting.push(call);
    this.#keepAlive.set(true);
    this.#relocateOnceDrained();
  }

  withdraw(call: Call): void {
    this.#waiting.remove(call);
    if (this.#waiting.length === 0) this.#keepAlive.set(false);
  }

  #send(call: Call, destination: ActorDestination): void {
    destination.inFlight++;
    call.sendTo(destination);
  }

  #done(destination: ActorDestination, call: Call, outcome: CallOutcome): void {
    destination.inFlight--;
    // An actor that is well may hand back a call that has been cancelled, as a batcher does.
    if ((outcome === "returned" || outcome === "lost") && !call.isSettled) {
      destination.isUsable = false;
      destination[outcome].push(call);
    }
    if (!destination.isUsable) this.#relocateOnceDrained();
  }

  /** Gives up the present incarnation. If that still has calls, the last of them to come back calls this again. */
  #relocateOnceDrained(): void {
    const old = this.#destination;
    if (old) old.isUsable = false;
    if (this.#isLocating || (old?.inFlight ?? 0) > 0) return;
    this.#isLocating = true;
    this.#destination = undefined;
    void this.#relocate(old);
  }

  async #relocate(old: ActorDestination | undefined): Promise<void> {
    try {
      if (old) await this.#recoverCalls(old);
      if (this.#waiting.length === 0) return;
      this.#keepAlive.set(true);
      const id = await this.identify();
      const options: RequestOptions = { background: true, isStillWanted: () => this.#waiting.length > 0 };
      const location = await this.control.request("actors.locate", { id, callerPid: process.pid }, options);
      const destination = this.#destinationAt(location);
      this.#destination = destination;
      this.policy = location.policy;
      for (const call of this.#waiting.drain()) this.#send(call, destination);
    } catch (error) {
      for (const call of [...(old?.lost ?? []), ...this.#waiting.drain()]) call.fail(error);
    } finally {
      this.#isLocating = false;
      this.#keepAlive.set(false);
    }
  }

  #destinationAt(location: ActorLocation): ActorDestination {
    const destination: ActorDestination = {
      location,
      peer: this.connections.to(location.socket),
      inFlight: 0,
      returned: [],
      lost: [],
      isUsable: true,
      done: (call, outcome) => this.#done(destination, call, outcome),
    };
    return destination;
  }

  /**
   * Puts back in the queue the calls that never started, and the lost calls that may be retried. The other lost calls
   * fail with the runtime's reason. Rejects if the incarnation still lives, because it then cannot be reached at all.
   */
  async #recoverCalls({ location, returned, lost }: ActorDestination): Promise<void> {
    this.#requeue(returned);
    const interrupted = lost.filter((call) => !call.isSettled);
    if (interrupted.length === 0 && this.#waiting.length === 0) return;
    const { hasEnded, error } = await this.control.outcomeOf(location);
    if (!hasEnded) throw fromWireError(error);
    const mayRetry = hasCode(fromWireError(error), "ACTOR_UNAVAILABLE");
    const waits: Promise<void>[] = [];
    for (const call of interrupted) {
      const wait = mayRetry ? call.retries.takeAndWait() : undefined;
      if (wait) waits.push(wait);
      else call.fail(fromWireError(error));
    }
    this.#requeue(interrupted);
    // To keep their order, all calls wait for the longest backoff.
    await Promise.all(waits);
  }

  /** Ids rise with each call that is made, so sorting by id restores the order of the calls. */
  #requeue(calls: readonly Call[]): void {
    const all = [...calls.filter((call) => !call.isSettled), ...this.#waiting.drain()];
    all.sort((a, b) => a.id - b.id);
    for (const call of all) this.#waiting.push(call);
  }
}
