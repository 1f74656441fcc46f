import type { StoredRow } from "./block";

/** Rows that are delivered together, again and again if need be, until they are finished. */
export interface Batch {
  readonly id: string;
  rows: StoredRow[];
  /** The deliveries that count towards `maxDeliveries`, including one that is under way. */
  deliveries: number;
  /** Set while the batch is set aside. */
  failure: Failure | undefined;
}

/** This is stored. The cause is a code, because a full disk has little room for the same sentence many times. */
export type Failure = readonly [cause: FailureCause, atMs: number, detail?: string];

export type FailureCause = keyof typeof REASONS;

const REASONS = {
  released: "its consumer threw, left its loop or released it",
  closed: "its consumer ended or lost its connection",
  restart: "it was still unfinished when the batcher restarted",
  unreadable: "its rows cannot be read or sent",
};

export function reasonOf([cause, , detail]: Failure): string {
  return detail === undefined ? REASONS[cause] : `${REASONS[cause]} (${detail})`;
}
