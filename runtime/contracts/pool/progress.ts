export interface MapProgress {
  /** Items that have finished, the failed ones included. */
  readonly done: number;
  readonly failed: number;
  /** Known for arrays and sets, and for any other source once it has been read to its end. */
  readonly total: number | undefined;
}
