/** What one call of `logMetrics` is given. A value named `step` says where on their curves the others belong. */
export type Metrics = Readonly<Record<string, number>>;

/** One call of `logMetrics`. */
export interface MetricPoint {
  /** The attempt that logged the values, from 1. */
  readonly attempt: number;
  readonly atMs: number;
  /** Set on the first point of an attempt that has neither a checkpoint nor steps, and so does all of the work again. */
  readonly startsOver?: true | undefined;
  readonly values: Metrics;
}
