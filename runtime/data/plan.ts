import type { BatchStageOptions, ReadOptions, ShuffleOptions } from "../contracts/options/types";

/** What a dataset is: a recipe, of which nothing has been done. */
export interface Plan {
  readonly source: FileSource | ItemSource;
  readonly operations: readonly Operation[];
}

export interface FileSource {
  readonly patterns: readonly string[];
  readonly cwd: string;
  readonly options: ReadOptions;
}

export interface ItemSource {
  /** Gives the items anew for each run. */
  readonly open: () => Iterable<unknown> | AsyncIterable<unknown>;
}

export type Operation = Transform | Barrier;

export interface Transform {
  readonly kind: "map" | "filter" | "flatMap" | "mapBatches";
  /** A function, a class or a target. */
  readonly work: unknown;
  readonly options: BatchStageOptions;
}

/** An operation that has to see all rows in their order, and so runs in the caller. */
export type Barrier =
  { readonly kind: "limit"; readonly rows: number } | ({ readonly kind: "shuffle" } & ShuffleOptions);

export function isBarrier(operation: { readonly kind: string }): operation is Barrier {
  return operation.kind === "limit" || operation.kind === "shuffle";
}
