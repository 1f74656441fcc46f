import type { Resources } from "../../../contracts/cluster/resources";
import type { NodeInfo } from "../../../contracts/cluster/status";
import type { SlurmOptions } from "../../../contracts/options/types";

/**
 * The adapter for one kind of engine. A provider only runs scripts, and knows nothing of Troupe's jobs or workers. One
 * run of a script is a task, which Ray and Slurm themselves call a job.
 *
 * Each method but `follow` ends within seconds, or rejects with the reason.
 */
export interface Provider {
  /** Submits the launch's tasks in order, and gives the ids of as many as the engine has taken, at least one. */
  start(launch: Launch): Promise<string[]>;
  /** The ids, by position, of those tasks of an earlier launch with these names that the engine has. It starts none. */
  find(names: readonly string[]): Promise<(string | undefined)[]>;
  /** The result leaves out the tasks that the engine does not know. */
  states(ids: readonly string[]): Promise<Map<string, TaskState>>;
  stop(ids: readonly string[]): Promise<void>;
  /** What a task has printed so far. */
  output(id: string): Promise<string>;
  /**
   * Passes on a task's output as it is printed, until the task ends or the signal aborts. Only an engine whose nodes may
   * share no folder with the runtime needs this.
   */
  follow?(id: string, onText: (text: string) => void, signal: AbortSignal): Promise<void>;
  nodes(): Promise<NodeInfo[]>;
  /** The address at which the nodes are likely to reach this machine. */
  ownAddress(): Promise<string>;
}

/** Tasks that run the same script, and differ only in their index. */
export interface Launch {
  /**
   * A name for each task, of letters, digits, `-` and `_`. No two tasks have the same name, and a task keeps its name
   * when its submission is repeated.
   */
  readonly names: readonly string[];
  /**
   * Whether an earlier submission may have reached the engine although its answer was lost. The provider then looks
   * for the tasks by name, so that none is started twice.
   */
  readonly isRepeatable?: boolean;
  /** For `bash`. The script finds the task's index in its first argument or else in `SLURM_ARRAY_TASK_ID`. */
  readonly script: string;
  /** What each task needs. */
  readonly needs: Resources;
  /** The files that must lie beside the script, on nodes that share no folder with the runtime. */
  readonly files: Readonly<Record<string, Uint8Array>>;
  /** The tasks' environment, on an engine that passes on its submitter's. Ray does not. */
  readonly env: NodeJS.ProcessEnv;
  /** Variables that every engine must set. Ray shows them to all who can list its jobs. */
  readonly variables?: Readonly<Record<string, string>> | undefined;
  readonly timeoutMin?: number | undefined;
  /** The most of these tasks that may run at once. An engine that cannot enforce a limit takes only this many tasks. */
  readonly maxParallel?: number | undefined;
  /** Slurm: the id of a task of an earlier launch. All tasks of that launch must end before any of these begins. */
  readonly after?: string | undefined;
  readonly slurm?: SlurmOptions | undefined;
}

export interface TaskState {
  /** A task is `lost` if it was pre-empted, its node failed, or the engine gave up on it. It may be submitted again. */
  readonly phase: "pending" | "running" | "ended" | "cancelled" | "timeout" | "lost";
  /** The state or its reason, in the engine's own words. */
  readonly detail: string;
}

export function isOver({ phase }: TaskState): boolean {
  return phase !== "pending" && phase !== "running";
}
