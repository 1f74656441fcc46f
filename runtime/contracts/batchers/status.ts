import type { ActorState } from "../actors/status";
import type { BatcherOptions } from "../options/types";

export interface BatcherInfo extends BatcherFigures, BatcherOptions {
  readonly name: string;
  readonly maxRows: number;
  readonly state: ActorState;
  readonly message: string;
  /** @internal See `Explanation`. */
  readonly summary?: string | undefined;
}

export interface BatcherFigures {
  /** Rows added and not yet finished. */
  readonly rows: number;
  /** Whether `done()` has been called. */
  readonly done: boolean;
  /** Batches that consumers are working on. */
  readonly unfinishedBatches: number;
  /** Calls that wait because the batcher is full. */
  readonly waitingProducers: number;
  /** Rows per second, over the last five seconds. */
  readonly addedPerS: number;
  readonly finishedPerS: number;
}
