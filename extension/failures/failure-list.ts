import type { Status } from "../../runtime/contracts/status";
import { rowId } from "../../runtime/views/row-ids";
import { type Failure, failuresOf } from "./failure";

/** How much of each failure the user has seen, by the failure's key. */
export type Seen = Readonly<Record<string, number>>;

/**
 * One status's failures, and which of them the user has seen. A failure is open, and so asks for attention, while it goes on
 * or has not been seen.
 */
export class FailureList {
  readonly all: readonly Failure[];
  readonly open: readonly Failure[];
  readonly #byRow = new Map<string, Failure[]>();

  /** `earlier` are failures that a former runtime told of. Each is kept for as long as it is new and its thing is there. */
  constructor(
    status: Status | undefined,
    private readonly seen: Seen = {},
    earlier: readonly Failure[] = [],
  ) {
    const told = status ? failuresOf(status) : [];
    const isKept = (failure: Failure): boolean =>
      this.isNew(failure) && !told.some(({ key }) => key === failure.key) && hasService(status, failure.rows[0]);
    this.all = [...told, ...earlier.filter(isKept).map((failure) => ({ ...failure, isEarlier: true }))];
    this.open = this.all.filter((failure) => failure.isOngoing || this.isNew(failure));
    for (const failure of this.all) {
      for (const id of failure.rows) this.#byRow.set(id, [...this.on(id), failure]);
    }
  }

  /** How many things have an open failure. */
  get openCount(): number {
    return new Set(this.open.map(({ rows }) => rows[0])).size;
  }

  /** Whether the failure is over, and has not been seen. */
  isNew({ key, isOngoing, amount = 1 }: Failure): boolean {
    return !isOngoing && amount > (this.seen[key] ?? 0);
  }

  /**
   * What has been seen, once the user has seen `more` too. A failure that has gone is forgotten, and one that has shrunk is
   * noted at its present size. So either is new again when it comes back.
   */
  seenWith(more: readonly Failure[]): Seen {
    const seenNow = new Set(more.map(({ key }) => key));
    const entries = this.all.map(({ key, amount = 1 }): [string, number] => [
      key,
      seenNow.has(key) ? amount : Math.min(amount, this.seen[key] ?? 0),
    ]);
    return Object.fromEntries(entries.filter(([, amount]) => amount > 0));
  }

  /** The failures that a row leads to. */
  on(id: string): readonly Failure[] {
    return this.#byRow.get(id) ?? [];
  }

  isFailing(id: string): boolean {
    return this.on(id).some(({ isOngoing }) => isOngoing);
  }

  hasNew(id: string): boolean {
    return this.on(id).some((failure) => this.isNew(failure));
  }

  /** Of these failures, the one to show first: what goes on, then what is new, and then what has been seen. */
  mostUrgent(failures: readonly Failure[]): Failure | undefined {
    return failures.find(({ isOngoing }) => isOngoing) ?? failures.find((each) => this.isNew(each)) ?? failures[0];
  }
}

/** Whether the row is that of the runtime, or of an application, an actor or a batcher that the status has. */
function hasService(status: Status | undefined, id: string): boolean {
  if (!status) return false;
  return (
    id === rowId.runtime ||
    status.applications.some(({ name }) => rowId.application(name) === id) ||
    status.actors.some((actor) => rowId.actor(actor.id) === id) ||
    status.batchers.some(({ name }) => rowId.batcher(name) === id)
  );
}
