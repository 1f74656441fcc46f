import type { SourceLocation } from "../contracts/errors/errors";
import type { BatchStageOptions, ReadOptions, ShuffleOptions } from "../contracts/options/types";

/** What a `Dataset` stands for: where its rows come from and what is done to them. Making a plan runs nothing. */
export interface Plan {
  readonly source: FileSource | ItemSource;
  readonly operations: readonly Operation[];
  /** Where the user's program made the dataset. */
  readonly location?: SourceLocation | undefined;
  /** Whether its runs are kept from the runtime's status, and print no warnings. */
  readonly isQuiet?: boolean;
}

export interface FileSource {
  readonly patterns: readonly string[];
  /** The folder that was current when the dataset was made. The patterns are relative to it. */
  readonly cwd: string;
  readonly options: ReadOptions;
}

export interface ItemSource {
  /** Gives the items anew for each run. */
  readonly open: () => Iterable<unknown> | AsyncIterable<unknown>;
}

export type Operation = Transform | Barrier;

/** An operation that calls the user's code. It can work on several blocks at once, and in any process. */
export interface Transform {
  readonly kind: "map" | "filter" | "flatMap" | "mapBatches";
  /** A function, a class or a target. */
  readonly work: unknown;
  readonly options: BatchStageOptions;
  /** Where the user's program added the operation. */
  readonly location?: SourceLocation | undefined;
}

/**
 * An operation that has to see all rows in their order, and so runs in the caller. A barrier is hashed, as it stands,
 * into the journal of a partial output: another key, or another order of keys, would make interrupted writes start over.
 */
export type Barrier =
  { readonly kind: "limit"; readonly rows: number } | ({ readonly kind: "shuffle" } & ShuffleOptions);

export function isBarrier(operation: Operation): operation is Barrier {
  return operation.kind === "limit" || operation.kind === "shuffle";
}

export function isFileSource(source: Plan["source"]): source is FileSource {
  return "patterns" in source;
}
