import type { Priority } from "../cluster/status";
import type { PipelineInfo } from "../data/status";
/** Options of everything that runs in a long-lived worker. */
export interface EnvironmentOptions {
  /** Variables added to the worker's environment. They are stored with the record, so keep secrets in `envFile`. */
  env?: Record<string, string>;
  /** A dotenv file, relative to the workspace. It is read at each start and never stored. Default: `.env`, if present. */
  envFile?: string;
}

/** What one process needs for itself. */
export interface ResourceOptions {
  /** CPUs to reserve. Default: 1, but none for an actor or replica on this machine. */
  cpus?: number;
  /** Whole GPUs, which it finds in `CUDA_VISIBLE_DEVICES`. Default: 0. */
  gpus?: number;
  /** GiB of memory to reserve, which only an engine may enforce. Default: none. */
  memoryGb?: number;
}

/** Where a long-lived worker runs. It waits until that place has room for it. */
export interface PlacementOptions extends ResourceOptions {
  /** One of the `clusters` in `troupe.json`. Default: this machine. */
  cluster?: string;
}

/** What an actor and a family of actors have in common. A class may carry its own defaults as `static options`. */
interface InstanceOptions extends EnvironmentOptions, PlacementOptions {
  /** The namespace in which the name is unique. Default: the connection's. */
  namespace?: string;
  /** Keeps the instance's `state` property on disk, under the name. Default: false. */
  durable?: boolean;
  /** Restarts after a crash, or -1 for no limit. Default: 0, or -1 for a durable actor or a family. */
  maxRestarts?: number;
  /** How often a call that a crash interrupted is sent again, or -1 for no limit. Default: 0. */
  maxTaskRetries?: number;
  /** Whether an error that a method throws also uses `maxTaskRetries`. Default: false. */
  retryExceptions?: boolean;
  /** Calls in progress at once, async ones included. Default: 1. */
  maxConcurrency?: number;
  /** Further queues, each with this many slots of its own. A method or a call names the one it uses. */
  concurrencyGroups?: Record<string, number>;
  /** Unfinished calls that one handle may have, or -1 for no limit. Default: -1. */
  maxPendingCalls?: number;
  /** By method name: `group`, `readOnly`, `maxTaskRetries` and `retryExceptions`. */
  methods?: Record<string, MethodOptions>;
}

export interface MethodOptions {
  /** The concurrency group that its calls use. */
  group?: string;
  /** Promises that it leaves `state` alone, so a durable actor need not look for changes. Default: false. */
  readOnly?: boolean;
  /** Default: the actor's. */
  maxTaskRetries?: number;
  /** Default: the actor's. */
  retryExceptions?: boolean;
}

/** Options of an actor. A class may carry its own defaults as `static options`. */
export interface ActorOptions extends InstanceOptions {
  /** The name under which any process can look the actor up. Default: none. */
  name?: string;
  /** Gives the live holder of `name`, if there is one, instead of failing. Racing callers all get the same actor. Asking for `durable` where the holder is not is refused. Default: false. */
  getIfExists?: boolean;
  /** `"owned"` ends with the process that created it, or its last `close()`. `"detached"` comes back at each start of the runtime. Default: `"detached"` if it is named, else `"owned"`. */
  lifetime?: "owned" | "detached";
  /** Puts it in one process with the other shared actors from the same code. Default: false. */
  shared?: boolean;
}

/** Options of a family: one actor for each key, all in one process. */
export interface FamilyOptions extends InstanceOptions {
  /** The family's name. Default: the export's. */
  name?: string;
  /** Seconds without a call after which a durable member leaves memory, until its next call. Default: 60. */
  sleepAfterS?: number;
}

/** Options of single calls, for `withOptions`. */
export interface CallOptions {
  /** Seconds until the call is cancelled and rejects with a `CallTimeoutError`. Default: none. */
  timeoutS?: number;
  /** Cancels the call, which rejects with the signal's reason. */
  signal?: AbortSignal;
  /** The concurrency group to use. Default: the method's. */
  group?: string;
  /** How often it is sent again after a crash, or -1 for no limit. Default: `maxTaskRetries`, or 0. */
  retries?: number;
  /** Whether a thrown error also uses `retries`. Default: the method's, or false. */
  retryExceptions?: boolean;
}

/** Options of a parallel function. Functions with the same pool options share their workers. */
export interface RemoteOptions extends Omit<CallOptions, "group"> {
  /** The most workers that the pool grows to. Default: the number of CPUs. */
  maxWorkers?: number;
  /** Resident MiB above which a worker is replaced, after its call. Default: half the machine's memory, divided by its CPUs. */
  maxMemoryMb?: number;
  /** Seconds without a call after which a worker is given back. Default: 10. */
  idleTimeoutS?: number;
}

/** Options of a deployment. A class may carry its own defaults as `static options`. */
export interface DeploymentOptions extends EnvironmentOptions, PlacementOptions {
  /**
   * The application's name or, together with `application`, the deployment's. It cannot hold `#`. Default: the export's name, or the file's
   * for a default export.
   */
  name?: string;
  /** Makes it one of several deployments of this application, and leaves the others as they are. */
  application?: string;
  /** The path at which the front door serves the application, through this deployment. Default: `/<application>`. */
  route?: string;
  /** How many replicas to keep running, up to 1,000. `"auto"` scales between 1 and 100. Default: 1. */
  numReplicas?: number | "auto";
  /** Scales with the load, instead of a fixed `numReplicas`. */
  autoscaling?: AutoscalingOptions;
  /** JSON for the class's `reconfigure(config)`, which is called at start and whenever this changes. */
  userConfig?: unknown;
  /** The code version. Under the same one, edits are not deployed. Default: the bundle's hash. */
  version?: string;
  /** Seconds between calls of `checkHealth()`. Default: 10. */
  healthCheckPeriodS?: number;
  /** Seconds after which a health check has failed. Default: 30. */
  healthCheckTimeoutS?: number;
  /** Requests that one replica handles at once. Default: 100, or more if its batches need that to fill. */
  maxConcurrentQueries?: number;
  /** Requests that may wait for a replica in one caller, or -1 for no limit. Default: 10,000. */
  maxQueuedRequests?: number;
  /** Seconds that a stopping replica gets to finish its requests and run `onStop`. Default: 20. */
  gracefulShutdownTimeoutS?: number;
  /** Failed starts after which the deployment gives up; never more than three per replica. Default: 20. */
  maxConstructorRetryCount?: number;
}

export interface AutoscalingOptions {
  /** The fewest replicas. With 0, the last one stops when there is no load, and a request starts one and waits for it. Default: 1. */
  minReplicas?: number;
  /** The most replicas. Default: 1. */
  maxReplicas?: number;
  /** How many to begin with. Default: `minReplicas`. */
  initialReplicas?: number;
  /** Running and waiting requests to aim for, for each replica. Default: 2, or `maxBatchSize` where it batches. */
  targetOngoingRequests?: number;
  /** The share of the way to the ideal number that one step up goes. Default: 1. */
  upscalingFactor?: number;
  /** The same for a step down. Default: 1. */
  downscalingFactor?: number;
  /** Seconds for which more replicas must be wanted before they are added. Default: 30. */
  upscaleDelayS?: number;
  /** Seconds for which fewer must be wanted. Default: 600. */
  downscaleDelayS?: number;
  /** The same for the step from one replica to none. Default: `downscaleDelayS`. */
  downscaleToZeroDelayS?: number;
  /** Seconds between updates of the average load. Default: 10. */
  metricsIntervalS?: number;
  /** Seconds over which the load is averaged. Default: 30. */
  lookBackPeriodS?: number;
}

export interface BatcherOptions {
  /** Rows in each batch. Only the last one, and one that `maxWaitS` releases, may be shorter. */
  batchSize: number;
  /** Shuffles: each batch is drawn at random, and leaves at least this many rows behind. Default: in order. */
  shuffleBufferMinSize?: number;
  /** The same seed and the same rows give the same batches, unless the batcher restarts or `maxWaitS` passes. Default: a fresh one. */
  shuffleSeed?: number;
  /** Releases a short batch once a row has waited this many seconds; with a shuffle, once no batch has come. Default: none. */
  maxWaitS?: number;
  /** With this many unfinished rows it is full, and `add` waits its turn, or for its `signal`. Any one addition fits. Default: 1,000,000, or twice what a batch needs. */
  maxRows?: number;
}

export interface SlurmOptions {
  partition?: string;
  account?: string;
  qos?: string;
  /** Further arguments for `sbatch`, such as `["--constraint=a100"]`. */
  extra?: string[];
}

/** How work is started on a cluster. An executor's are laid over the cluster's own, and the local one ignores them. */
export interface LaunchOptions {
  /** A folder that the nodes share with this machine. Default: for Slurm, `.troupe/`; for Ray, none. */
  folder?: string;
  /** Lines of `bash` that run on the node before Node does, such as `"module load node"`. */
  setup?: string[];
  /** Ray: the variables of the submitter's environment that the work is to have. Default: none. */
  passEnv?: string[];
  /** Packages that are installed on the nodes, and not sent along. Those with native code always are. */
  external?: string[];
  slurm?: SlurmOptions;
}

/** A job waits in the queue until what it needs is free. */
export interface JobOptions extends ResourceOptions, LaunchOptions {
  /** The most jobs of one array that run at once. Default: no limit. */
  maxParallel?: number;
  /** Minutes after which an attempt is killed. Default: none. */
  timeoutMin?: number;
  /** Seconds before that at which it is asked for a checkpoint; at half the limit if this is not below it. Default: 30. */
  signalDelayS?: number;
  /** How often it goes on from a checkpoint after a timeout. Default: 3. */
  maxNumTimeout?: number;
  /** Puts both of its outputs into the one log. Default: false. */
  stderrToStdout?: boolean;
  /** Whether a failure report has local variables, which costs some speed. Default: true. */
  captureLocals?: boolean;
}

/** What to do when a row cannot be read, or a stage throws for it. The row is saved with its error either way. */
export interface ErrorOptions {
  /** `"skip"` goes on without the row, and `"retry"` tries again before it stops. Default: `"stop"`. */
  onError?: "stop" | "skip" | "retry";
  /** Further tries before it stops or skips, after waits that double from 0.1 s. Default: 3 for `"retry"`, else 0. */
  retries?: number;
}

export type ColumnType = "text" | "number" | "bigint" | "boolean" | "date";
export type InputFormat = "csv" | "tsv" | "jsonl" | "json" | "parquet" | "arrow" | "text";

/** Each of these overrides a guess. */
export interface ReadOptions extends Pick<ErrorOptions, "onError"> {
  /** Default: by the file's extension. */
  format?: InputFormat;
  /** A label that `TextDecoder` knows. Default: UTF-8, UTF-16 or Windows-1252, whichever fits. */
  encoding?: string;
  /** CSV: the character between cells. Default: a comma, semicolon, tab or `|`, whichever fits. */
  delimiter?: string;
  /** CSV: `false` makes every quote ordinary text, as in many TSV files. Default: true. */
  quotes?: boolean;
  /** CSV: the decimal mark. Default: whichever each column uses. */
  decimal?: "." | ",";
  /** CSV: whether there is a line of column names. Default: true. */
  header?: boolean;
  /** CSV: the columns' names, in place of the header's. */
  columns?: string[];
  /** CSV: how many lines stand above the header. Default: those that look like a title. */
  skipLines?: number;
  /** CSV: what stands for a missing value besides an empty cell, such as `["NA"]`. */
  nullValues?: string[];
  /** The types of columns by name, or `"text"` to leave every cell of a CSV file as typed. Default: inferred. */
  types?: Record<string, ColumnType> | "text";
  /** CSV and text: whether an empty line is a row. Default: false. */
  keepBlankLines?: boolean;
  /** Parquet and Arrow: `"text"` gives ISO 8601, which keeps microseconds and nanoseconds. Default: `"date"`. */
  timestamps?: "date" | "text";
}

export interface StageOptions extends ErrorOptions {
  /** Blocks that the stage works on at once. Default: as many as the CPUs allow; 1 for a closure. */
  concurrency?: number;
  /** CPUs that each of those takes from the pipeline's budget. Default: 1, or less where `concurrency` needs that. */
  cpus?: number;
  /** GPUs that each of its workers holds. Default: 0. */
  gpus?: number;
  /** GiB of memory that each of its workers reserves. Default: none. */
  memoryGb?: number;
  /** For a class: its constructor's arguments. */
  args?: unknown[];
}

export interface BatchStageOptions extends StageOptions {
  /** The most rows in one call. Default: 1,024. */
  batchSize?: number;
  /** With `"columns"` a batch is an object of columns, where those of numbers are `Float64Array`s. Default: `"rows"`. */
  format?: "rows" | "columns";
}

export interface ShuffleOptions {
  /** Rows to draw from. At least as many as the dataset has gives a full shuffle. */
  shuffleBufferMinSize: number;
  /** Default: a fresh one for each run. */
  shuffleSeed?: number;
  /** Gives another order for the same seed. Default: 0. */
  epoch?: number;
}

/** Options of whatever runs a pipeline. `onError` and `retries` apply to the stages that do not set their own. */
export interface RunOptions extends ErrorOptions {
  /** Cancels the run, which rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Called a few times a second, and once at the end. */
  onProgress?: (progress: PipelineInfo) => void;
  /** Whether to draw a line of progress on standard error. Default: if that is a terminal. */
  showProgress?: boolean;
  /** MiB for the blocks that are under way, and as much for a shuffle buffer. Default: 1,024. */
  maxMemoryMb?: number;
  /** The cluster in `troupe.json` on which its exported functions and classes run. Default: this machine. */
  cluster?: string;
  /** On this machine, a pipeline gets its CPUs before those of a lower priority. Default: `"MEDIUM"`. */
  priority?: Priority;
  /** The most that it uses, and asks a cluster for. Default: no limit. */
  limits?: ResourceOptions;
}

export interface BatchesOptions extends RunOptions, Partial<ShuffleOptions> {
  /** Default: 256. */
  batchSize?: number;
  /** Leaves out a last batch that is short. Default: false. */
  dropLast?: boolean;
  /** As for `mapBatches`. */
  format?: "rows" | "columns";
}

export interface WriteOptions extends RunOptions {
  /** `"csv"`, `"tsv"`, `"jsonl"` or `"parquet"`. Default: by the file's extension. */
  format?: "csv" | "tsv" | "jsonl" | "parquet";
  /** Whether to go on from an interrupted write of the same file. Default: true. */
  resume?: boolean;
  /** CSV: the character between cells. Default: a comma, or a tab for TSV. */
  delimiter?: string;
  /** CSV: puts `'` before text that a spreadsheet would run as a formula. Default: true. */
  escapeFormulas?: boolean;
  /** Parquet: `"snappy"`, `"zstd"`, `"gzip"` or `"none"`. Default: `"snappy"`. */
  compression?: "snappy" | "zstd" | "gzip" | "none";
}
