import { explain, explainedError, reasonOf } from "../../contracts/errors/explanation";

/** A block or a call that has lost this many workers is taken to be what ends them. */
export const MAX_ATTEMPTS = 3;
/** If this many rows in succession each end a worker, the rows are not the cause. */
export const MAX_CRASHING_ROWS = 5;

/** `death` is the error of the latest call that has lost its worker. */
export function keepsLosingWorker(stageName: string, death: unknown): Error {
  const opening = `The stage ${stageName} keeps losing its worker: `;
  return explainedError("WORKER_DIED", explain(opening, reasonOf(death)));
}
