import { Queue } from "../../protocol/queue";
import type { ActorLocation } from "../../protocol/routing";
import { fromWireError } from "../../protocol/wire-error";
import type { Call, Destination, Outcome, Route } from "../calls/call";
import type { Connections } from "../calls/connections";
import { type Control, runtimeStopped } from "../control/control";

/** One incarnation of the actor, and the calls that it has not answered. */
interface Place extends Destination {
  readonly location: ActorLocation;
  inFlight: number;
  readonly returned: Call[];
  readonly lost: Call[];
  /** False from the first sign that the actor has left. */
  isUsable: boolean;
}

/** The way from this process to one actor. It follows the actor across restarts, and keeps calls in order. */
export class ActorLink implements Route {
  readonly #waiting = new Queue<Call>();
  #place: Place | undefined;
  #isSearching = false;

  constructor(
    readonly address: string,
    private readonly control: Control,
    private readonly connections: Connections,
  ) {}

  submit(call: Call): void {
    const place = this.#place;
    if (place?.isUsable && !place.peer.isClosed) return this.#send(call, place);
    this.#waiting.push(call);
    this.#search();
  }

  #send(call: Call, place: Place): void {
    place.inFlight++;
    call.sendTo(place);
  }

  #done(place: Place, call: Call, outcome: Outcome): void {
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

  async #moveOnFrom(old: Place | undefined): Promise<void> {
    try {
      if (old) await this.#settle(old);
      if (this.#waiting.length === 0) return;
      const location = await this.control.request("actors.locate", { id: this.address });
      const place: Place = {
        location,
        peer: this.connections.to(location.socket),
        inFlight: 0,
        returned: [],
        lost: [],
        isUsable: true,
        done: (call, outcome) => this.#done(place, call, outcome),
      };
      this.#place = place;
      for (const call of this.#waiting.drain()) this.#send(call, place);
    } catch (error) {
      for (const call of [...(old?.lost ?? []), ...this.#waiting.drain()]) call.fail(error);
    } finally {
      this.#isSearching = false;
    }
  }

  /** Fails the calls that were interrupted, with the reason, and puts those that never started back in line. */
  async #settle({ location, returned, lost }: Place): Promise<void> {
    const inOrder = [...returned.sort((a, b) => a.id - b.id), ...this.#waiting.drain()];
    for (const call of inOrder) this.#waiting.push(call);

    if (this.control.socket?.isStopping) {
      // Asking why would start the runtime that the user has just stopped.
      for (const call of lost.splice(0)) call.fail(runtimeStopped());
      return;
    }
    const { hasEnded, error } = await this.control.request("actors.fate", location);
    if (!hasEnded) throw fromWireError(error);
    for (const call of lost.splice(0)) call.fail(fromWireError(error));
  }
}
