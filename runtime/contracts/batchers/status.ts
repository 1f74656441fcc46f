import type { ActorState } from "../actors/status";
import type { CrashInfo, Impairment } from "../condition";
import type { BatcherOptions } from "../options/types";

export interface BatcherInfo extends BatcherFigures, BatcherOptions, CrashInfo {
  readonly name: string;
  readonly maxRows: number;
  readonly state: ActorState;
  readonly message: string;
  /** Why the batcher cannot do all of its work now, as on a full disk. */
  readonly impairment: Impairment | null;
  /** @internal True if `troupe.json` made the batcher, and so would make it again. */
  readonly isDeclared?: true | undefined;
  /** @internal See `Explanation`. */
  readonly summary?: string | undefined;
}

export interface BatcherFigures {
  /** Rows added and not yet finished, without those that are set aside. */
  readonly rows: number;
  /** Whether `done()` has been called. */
  readonly done: boolean;
  /** Batches that consumers are working on. */
  readonly unfinishedBatches: number;
  /** Batches that have been set aside, and wait to be requeued or discarded. */
  readonly failedBatches: number;
  /** Calls that wait because the batcher is full. */
  readonly waitingProducers: number;
  /** Rows per second, over the last five seconds. */
  readonly addedPerS: number;
  readonly finishedPerS: number;
}

export interface FailedBatchInfo {
  readonly id: string;
  readonly rowCount: number;
  /** How often it was delivered without being finished. */
  readonly deliveries: number;
  /** What went wrong the last time. */
  readonly reason: string;
  /** When it was set aside, in milliseconds since the epoch. */
  readonly failedAtMs: number;
}

/** What `troupe batcher add` answers. */
export interface AddedRows {
  readonly name: string;
  readonly added: number;
  /** What was guessed or skipped while the file was read. It is absent if there is nothing to say. */
  readonly warnings?: readonly string[] | undefined;
  /** The file that lists the skipped rows, if there are any. */
  readonly failuresFile?: string | undefined;
}
