import type { ErrorOptions, PlacementOptions, Priority, ReadOptions } from "../options/types";

/** The flags of `troupe data` that say what a pipeline does, under the names that the command line's parser gives them. */
export interface DataFlags extends Omit<ReadOptions, "onError">, Omit<ErrorOptions, "backoff">, PlacementOptions {
  readonly out: string;
  readonly map?: string;
  readonly args?: unknown[];
  readonly batchSize?: number;
  readonly concurrency?: number;
  /** Calls a second. */
  readonly rate?: number;
  readonly inFlight?: number;
  readonly timeoutS?: number;
  readonly envFile?: string;
  readonly backoffInitialS?: number;
  readonly backoffMaxS?: number;
  readonly shuffle?: number;
  readonly seed?: number;
  readonly limit?: number;
  readonly priority?: Lowercase<Priority>;
}

/** A pipeline that needs no program. Each run of `troupe data` saves its own, so that the editor can run it again. */
export interface DataCommand {
  readonly inputs: readonly string[];
  readonly flags: DataFlags;
  /** The folder to which the paths are relative. It is itself relative to the workspace. */
  readonly cwd: string;
  readonly namespace?: string;
}

/** The command's file in the folder of its run. It is no part of the status, since `args` may hold a secret. */
export const COMMAND_FILE = "command.json";
