import type { Status } from "../../runtime/contracts/status";
import { type Failure, failuresOf } from "./failure";

/**
 * One status's failures, and which of them the user has seen. A failure is open, and so asks for attention, while it goes on
 * or has not been seen.
 */
export class FailureList {
  readonly all: readonly Failure[];
  readonly open: readonly Failure[];
  readonly #byRow = new Map<string, Failure[]>();

  constructor(
    status: Status | undefined,
    private readonly seenKeys: ReadonlySet<string> = new Set(),
  ) {
    this.all = status ? failuresOf(status) : [];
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
  isNew({ key, isOngoing }: Failure): boolean {
    return !isOngoing && !this.seenKeys.has(key);
  }

  /** The failures that a row leads to. */
  on(rowId: string): readonly Failure[] {
    return this.#byRow.get(rowId) ?? [];
  }

  isFailing(rowId: string): boolean {
    return this.on(rowId).some(({ isOngoing }) => isOngoing);
  }

  hasNew(rowId: string): boolean {
    return this.on(rowId).some((failure) => this.isNew(failure));
  }

  /** Of these failures, the one to show first: what goes on, then what is new, and then what has been seen. */
  mostUrgent(failures: readonly Failure[]): Failure | undefined {
    return failures.find(({ isOngoing }) => isOngoing) ?? failures.find((each) => this.isNew(each)) ?? failures[0];
  }
}
