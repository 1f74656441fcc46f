/** The alarms of an actor or a family that have used up their attempts, and ring no more. */
export interface FailedAlarms {
  readonly count: number;
  /** The latest few. */
  readonly latest: readonly FailedAlarm[];
}

export interface FailedAlarm {
  readonly name: string;
  /** The member that set the alarm, in a family. */
  readonly key: string | null;
  readonly attempts: number;
  /** Why the last attempt failed. */
  readonly message: string;
}
