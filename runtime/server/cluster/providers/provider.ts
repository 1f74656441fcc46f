import type { Resources } from "../../../contracts/cluster/resources";
import type { NodeInfo } from "../../../contracts/cluster/status";
import type { SlurmOptions } from "../../../contracts/options/types";

/** An engine that places, queues and runs scripts. Each method ends within seconds, or rejects with the reason. */
export interface Provider {
  /** Submits the launch's tasks in order, and gives the ids of as many as the engine has taken, at least one. */
  start(launch: Launch): Promise<string[]>;
  /** It leaves out a task that the engine does not know. */
  states(ids: readonly string[]): Promise<Map<string, TaskState>>;
  stop(ids: readonly string[]): Promise<void>;
  /** All that a task has printed so far. */
  output(id: string): Promise<string>;
  /** The same as it is printed, for an engine whose nodes may share no folder. It ends with the task or the signal. */
  follow?(id: string, onText: (text: string) => void, signal: AbortSignal): Promise<void>;
  nodes(): Promise<NodeInfo[]>;
  /** The address at which the nodes are likely to reach this machine. */
  ownAddress(): Promise<string>;
}

/** Tasks that differ only in their number. */
export interface Launch {
  /** One for each task, of letters, digits, `-` and `_`. No other task has it, and a repeat of this one has it again. */
  readonly names: readonly string[];
  /** Whether an earlier try may have got through although no answer did. Such a task is found, and not started twice. */
  readonly isRepeatable?: boolean;
  /** For `bash`. It finds its number in its argument or, failing that, in Slurm's variable. */
  readonly script: string;
  readonly needs: Resources;
  /** What must lie beside the script, for nodes that share no folder. */
  readonly files: Readonly<Record<string, Uint8Array>>;
  /** The environment, for an engine that passes on its submitter's. */
  readonly env: NodeJS.ProcessEnv;
  /** Variables that every engine must set. Ray shows them to all who can list its jobs. */
  readonly variables?: Readonly<Record<string, string>> | undefined;
  readonly timeoutMin?: number | undefined;
  /** The most of these tasks that may run at once. An engine that cannot see to that takes no more than this many. */
  readonly maxParallel?: number | undefined;
  /** Slurm: a task of an earlier launch, all of which is to end before this one begins. */
  readonly after?: string | undefined;
  readonly slurm?: SlurmOptions | undefined;
}

export interface TaskState {
  /** `lost`: the engine took it away, or its node, and it may be submitted again. */
  readonly phase: "pending" | "running" | "ended" | "cancelled" | "timeout" | "lost";
  /** The engine's own word on it. */
  readonly detail: string;
}

export function isOver({ phase }: TaskState): boolean {
  return phase !== "pending" && phase !== "running";
}
