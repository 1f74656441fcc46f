import { availableParallelism, totalmem } from "node:os";
import type { Params } from "../../contracts/control";
import { remoteOptions } from "../../contracts/pool/options";
import { assignment } from "../../rpc/process-role";
import { environmentIn } from "../namespace";

/** Parallel functions with equal settings share one pool. */
export interface PoolSettings {
  readonly maxWorkers: number;
  readonly maxMemoryMb: number;
  readonly idleTimeoutS: number;
  readonly cwd: string;
  readonly env: Record<string, string>;
  /** The variables of an `envFile`, which are laid over `env`. */
  readonly fileEnv?: Record<string, string> | undefined;
  /** Set if a call that blocks has to be ended together with its process, which therefore cannot be the caller's. */
  readonly endsBlockedCalls?: boolean | undefined;
  /** Where the workers are to run, and what each reserves there. Default: this machine, and nothing. */
  readonly place?: Params<"pool.lease">["place"];
}

/** The settings of a pool for this process, with the defaults for the limits that are not given. */
export function poolSettings(namespace: string, limits: Partial<Omit<PoolSettings, "cwd" | "env">>): PoolSettings {
  const cpus = availableParallelism();
  const halfOfMemoryMb = totalmem() / 1024 ** 2 / 2;
  const {
    maxWorkers = cpus,
    maxMemoryMb = Math.max(512, Math.round(halfOfMemoryMb / cpus)),
    idleTimeoutS = remoteOptions.defaults.idleTimeoutS,
    ...others
  } = limits;
  return { maxWorkers, maxMemoryMb, idleTimeoutS, ...others, cwd: process.cwd(), env: environmentIn(namespace) };
}

/** A pool is nested if its caller is itself a pool worker, and its calls can as well run in that worker. */
export function isNested({ place, fileEnv, endsBlockedCalls }: PoolSettings): boolean {
  return assignment()?.kind === "pool" && !place && !fileEnv && !endsBlockedCalls;
}
