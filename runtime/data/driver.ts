import type { Resources } from "../contracts/cluster/resources";
import type { NodePoolView, ResourceRequest } from "../contracts/cluster/status";
import type { DataCommand } from "../contracts/data/command";
import type { PipelineInfo } from "../contracts/data/status";
import type { Priority } from "../contracts/options/types";
import type { CodeRef } from "../contracts/target";
import type { PerformCall, PerformTask } from "./execute/task";

/** All that the engine needs from the process that drives a pipeline. sdk/data/ implements it. */
export interface Driver {
  readonly reporter: RunReporter;
  readonly coordinator: ResourceCoordinator;
  /** The workspace's root. Messages show paths relative to it. */
  readonly root: string;
  /** Set if the driver is `troupe data`, and no program of the user's. */
  readonly command?: DataCommand | undefined;
  /** What these tasks print goes to the log of the run. */
  tasksOf(runId: string): TaskRunner;
  /** The source files of the driving program, as far as they are known. */
  programFiles(): string[];
  /** The text of each of the user's files in an export's bundle. */
  sourcesOf(code: CodeRef): string[];
  /** The folder in which a run saves its command and its failed rows. */
  folderOf(runId: string): string;
  /** Gives the run's folder a link to a shared value's file, so that a failed row can be debugged after the release. */
  keepValue(id: string, folder: string): void;
  /** The environment that the pipeline's workers get. */
  environment(): Record<string, string>;
  /** Throws if this process may not start a pipeline at this moment. */
  assertMayRun(): void;
}

/** Runs the user's exported code in other processes. */
export interface TaskRunner {
  /** Bundles the export that `work` stands for. Gives nothing for a closure, which can run only in the driver. */
  freeze(work: unknown): Promise<CodeRef | undefined>;
  /** Has a worker load the export, since the driver may know it only by its name. */
  isClass(code: CodeRef, signal: AbortSignal, fileEnv?: WorkerLimits["fileEnv"]): Promise<boolean>;
  /** Rejects if the workers are of a release that would ignore one of these options. */
  checkOptions(names: string[]): Promise<unknown>;
  /** Runs tasks on workers that the driver uses for other work too. There can be at least this many of them. */
  sharedWorkers(maxWorkers: number): PerformTask;
  /** Workers that only one stage uses. The caller must close them. */
  dedicatedWorkers(limits: WorkerLimits): DedicatedWorkers;
}

export interface DedicatedWorkers {
  readonly perform: PerformTask;
  readonly performCall: PerformCall;
  /** Has each worker run the `onStop` of the classes that it has constructed. Rejects if one of these hooks throws. */
  stopInstances(signal: AbortSignal): Promise<void>;
  /** Gives the workers back, after any clean-up that is still due. */
  close(): Promise<void>;
}

/** A limit that is left out is that of an ordinary pool. */
export interface WorkerLimits {
  readonly maxWorkers: number;
  readonly maxMemoryMb?: number;
  readonly idleTimeoutS?: number;
  /** The variables of an `envFile`, which are laid over the driver's own. */
  readonly fileEnv?: Record<string, string> | undefined;
  /** Set if a call that blocks has to be ended together with its process. */
  readonly endsBlockedCalls?: boolean;
  /** Where the workers run, and what each reserves there. Without it they run on this machine and reserve nothing. */
  readonly place?: { readonly cluster: string; readonly needs: Resources };
}

/** Tells the runtime how a run is doing. Only the first report starts a runtime that is not running. */
export interface RunReporter {
  /** Rejects if another run is writing the same file. */
  begin(info: PipelineInfo): Promise<unknown>;
  update(info: PipelineInfo): Promise<{ readonly isCancelled: boolean }>;
  end(info: PipelineInfo): Promise<unknown>;
}

/** The runtime's coordinator, which shares out a cluster or this machine. The methods that return nothing never throw. */
export interface ResourceCoordinator {
  /** Rejects if the stages could never all have a worker at once. */
  admit(cluster: string, stages: StageNeeds[]): Promise<unknown>;
  /** Waits until the run's view of its nodes differs from `after`, which is the last view as JSON. */
  watch(cluster: string, pipeline: PipelineDemand, after: string): Promise<NodePoolView>;
  request(cluster: string, request: ResourceRequest, reason: string): void;
  cancelRequest(requesterId: string): void;
  requestTasks(cluster: string, runId: string, tasks: readonly Resources[], reason: string): void;
  /** Says that the run has ended. */
  leave(runId: string): void;
}

/** What one worker of a stage needs. `subject` names the stage in a refusal. */
export interface StageNeeds {
  readonly subject: string;
  readonly needs: Resources;
}

export interface PipelineDemand {
  readonly id: string;
  readonly priority: Priority;
  /** The most CPUs that the run could use. */
  readonly cpus: number;
  /** What one worker of each stage needs. */
  readonly stages: readonly Resources[];
}
