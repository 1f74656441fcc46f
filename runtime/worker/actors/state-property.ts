import { decodeValue, type ReviveHandle } from "../../contracts/values/value-reader";
import { encodeValue } from "../../contracts/values/value-writer";
import type { Snapshot } from "../../storage/state-records";
import type { AlarmListener } from "./alarms";
import { DivertedState } from "./diverted-state";
import { shapeOf, type StateShape, withInitialState } from "./state-defaults";

/**
 * The shape in the snapshot of an object that has no `state`. Such an object is stored all the same, since a key counts as
 * a member by its snapshot. Its class may gain a `state` later, which must then begin with its defaults.
 */
const NO_STATE = "";

/** Moves the `state` property of a newly constructed object to and from snapshots. */
export class StateProperty {
  /** The shape of the state that the constructor made, as JSON. */
  readonly #shape: string;
  /** Set from `divert`. */
  #diverted: DivertedState | undefined;

  constructor(
    readonly object: AlarmListener & { state?: unknown },
    private readonly revive: ReviveHandle,
  ) {
    this.#shape = JSON.stringify(shapeOf(object.state));
  }

  /** Puts in a stored state, with the defaults that the class has gained since. */
  restore({ state, shape }: Snapshot): void {
    if (shape === NO_STATE) return;
    const stored = decodeValue(state, this.revive);
    this.object.state = withInitialState(stored, this.object.state, JSON.parse(shape) as StateShape);
  }

  revertTo({ state, shape }: Snapshot): void {
    if (shape === NO_STATE) delete this.object.state;
    else if (this.#diverted?.isInPlace) this.#diverted.value = decodeValue(state, this.revive);
    else this.object.state = decodeValue(state, this.revive);
  }

  /** From now on, code for which `isDoomed` holds gets a copy of the state. */
  divert(isDoomed: () => boolean): void {
    if (!this.#diverted?.isInPlace) this.#diverted = DivertedState.install(this.object, isDoomed, this.revive);
  }

  /** Gives `latest` itself if nothing has changed, which is how the store knows that there is nothing to write. */
  snapshot(latest: Snapshot | undefined): Snapshot {
    const shape = "state" in this.object ? this.#shape : NO_STATE;
    const state = encodeValue(this.#diverted?.isInPlace ? this.#diverted.value : this.object.state, "state");
    if (latest?.shape === shape && Buffer.compare(latest.state, state) === 0) return latest;
    // The bytes are copied, since a view would keep the encoder's whole slab in memory for each member of a family.
    return { state: state.slice(), shape };
  }
}
