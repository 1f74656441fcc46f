import { DiskReserve } from "../storage/disk-reserve";
import { hasNoRoom } from "../storage/disk-space";
import type { Workspace } from "../storage/workspace";

/** Enough for the files that a start writes: the lock, the runtime's address and the record of its run. */
const START_BYTES = 64 * 1024;

/** Lets a runtime start on a full disk, since it takes a runtime to delete what fills the disk. */
export class StartReserve {
  readonly #reserve: DiskReserve;

  constructor(private readonly workspace: Workspace) {
    this.#reserve = new DiskReserve(workspace.path("start.reserve"));
  }

  releaseIfNeeded(): void {
    if (hasNoRoom(this.workspace.stateFolder)) this.#reserve.release();
  }

  /** On a full disk this would take the room that a batcher has just released for its own use, so it waits. */
  refill(): void {
    if (!hasNoRoom(this.workspace.stateFolder)) this.#reserve.fill(START_BYTES);
  }
}
