import { KeepAlive } from "../../base/keep-alive";
import { Queue } from "../../base/queue";
import { hasCode } from "../../contracts/errors/errors";
import { fromWireError } from "../../contracts/errors/wire-error";
import type { ActorLocation, CallPolicy } from "../../contracts/routing";
import type { Call, CallDestination, CallOutcome, Route } from "../../rpc/call";
import type { Connections } from "../../rpc/connections";
import type { Control, RequestOptions } from "../control/control";

/** One incarnation of the actor, and the calls that it has not answered. */
interface ActorDestination extends CallDestination {
  readonly location: ActorLocation;
  inFlight: number;
  readonly returned: Call[];
  readonly lost: Call[];
  /** False from the first sign that the actor has left. */
  isUsable: boolean;
}

/** The way from this process to one actor. It follows the actor across restarts, and keeps calls in order. */
export class ActorLink implements Route {
  readonly turns = new Map<string, Promise<void>>();
  policy: CallPolicy | undefined;

  readonly #waiting = new Queue<Call>();
  readonly #keepAlive = new KeepAlive();
  #place: ActorDestination | undefined;
  #isSearching = false;

  /** `identify` gives the actor's id, where that is not its address. It is asked anew whenever the actor has left. */
  constructor(
    readonly address: string,
    private readonly control: Control,
    private readonly connections: Connections,
    private readonly identify = (): Promise<string> | string => address,
  ) {}

  submit(call: Call): void {
    const place = this.#place;
    if (place?.isUsable && !place.peer.isClosed) return this.#send(call, place);
    this.#waiting.push(call);
    this.#keepAlive.set(true);
    this.#search();
  }

  withdraw(call: Call): void {
    this.#waiting.remove(call);
    if (this.#waiting.length === 0) this.#keepAlive.set(false);
  }

  #send(call: Call, place: ActorDestination): void {
    place.inFlight++;
    call.sendTo(place);
  }

  #done(place: ActorDestination, call: Call, outcome: CallOutcome): void {
    place.inFlight--;
    if (outcome !== "answered") {
      place.isUsable = false;
      place[outcome].push(call);
    }
    if (!place.isUsable) this.#search();
  }

  /** Nothing is sent anew until all that is out has come back, or a later call could overtake an earlier one. */
  #search(): void {
    const old = this.#place;
    if (old) old.isUsable = false;
    if (this.#isSearching || (old?.inFlight ?? 0) > 0) return;
    this.#isSearching = true;
    this.#place = undefined;
    void this.#moveOnFrom(old);
  }

  async #moveOnFrom(old: ActorDestination | undefined): Promise<void> {
    try {
      if (old) await this.#settle(old);
      if (this.#waiting.length === 0) return;
      this.#keepAlive.set(true);
      const options: RequestOptions = { background: true, isStillWanted: () => this.#waiting.length > 0 };
      const location = await this.control.request(
        "actors.locate",
        { id: await this.identify(), callerPid: process.pid },
        options,
      );
      const place: ActorDestination = {
        location,
        peer: this.connections.to(location.socket),
        inFlight: 0,
        returned: [],
        lost: [],
        isUsable: true,
        done: (call, outcome) => this.#done(place, call, outcome),
      };
      this.#place = place;
      this.policy = location.policy;
      for (const call of this.#waiting.drain()) this.#send(call, place);
    } catch (error) {
      for (const call of [...(old?.lost ?? []), ...this.#waiting.drain()]) call.fail(error);
    } finally {
      this.#isSearching = false;
      this.#keepAlive.set(false);
    }
  }

  /** Puts the calls that never started, or may be retried, back in line. The others fail, with the reason. */
  async #settle({ location, returned, lost }: ActorDestination): Promise<void> {
    this.#requeue(returned);
    const interrupted = lost.filter((call) => !call.isSettled);
    if (interrupted.length === 0 && this.#waiting.length === 0) return;
    const { hasEnded, error } = await this.control.outcomeOf(location);
    if (!hasEnded) throw fromWireError(error);
    const mayRetry = hasCode(fromWireError(error), "ACTOR_UNAVAILABLE");
    for (const call of interrupted) if (!mayRetry || !call.takeRetry()) call.fail(fromWireError(error));
    this.#requeue(interrupted);
  }

  #requeue(calls: readonly Call[]): void {
    const all = [...calls.filter((call) => !call.isSettled), ...this.#waiting.drain()];
    for (const call of all.sort((a, b) => a.id - b.id)) this.#waiting.push(call);
  }
}
