/** The shared values of one owner. */
export interface SharedValuesInfo {
  /** A program or an actor, or the runtime, which keeps the values that constructors may need after their release. */
  readonly owner: string;
  /** The owner's process, if that is on this machine. */
  readonly pid: number | null;
  readonly count: number;
  /** What the values take on disk. */
  readonly bytes: number;
}
