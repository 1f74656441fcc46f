import type { FailedAlarms } from "./actors/alarms";
import type { SocketDelivery, SocketOutput, SocketResumption } from "./actors/socket-traffic";
import type { BatcherFigures } from "./batchers/status";
import type { Impairment } from "./condition";
import type { ReplicaActivity } from "./deployments/metrics";
import type { BatcherOptions } from "./options/types";
import type { ActorSettings } from "./routing";
import type { CodeRef } from "./target";

/** What the runtime asks of a worker, over the pipe between them. */
export interface WorkerApi {
  setUp(setup: WorkerSetup): Promise<void>;
  /** Listens for calls, unless the socket is in place already. The system may remove its file at any time. */
  listen(): Promise<void>;
  /** Loads the code, which runs its file's top level, and says what the export is. */
  describe(code: CodeRef, use: CodeUse): Promise<ExportDescription>;
  /** Starts hosting an actor. Resolves with the actor's methods once it is ready for calls. */
  create(spec: HostSpec, start: StartInfo): Promise<string[]>;
  /** Has a replica check its health or change a setting. Rejects if the user's hook throws. */
  command(address: string, command: ReplicaCommand): Promise<unknown>;
  /** Hands an actor the events of its sockets. */
  deliver(address: string, delivery: SocketDelivery): Promise<void>;
  /** Lets running calls finish, then runs the clean-up hook. */
  stop(address: string, reason: StopReason): Promise<void>;
  /** Forgets the actor at once. */
  remove(address: string): Promise<void>;
  /** Answers at once, unless the user's code does not yield. */
  ping(): Promise<void>;
  /** Gives the URL at which a debugger can attach, until `closeInspector`. */
  openInspector(): Promise<string>;
  closeInspector(): Promise<void>;
  /** Says goodbye to all callers and ends the process. It never answers. */
  leave(): Promise<void>;
}

/** What a worker tells the runtime. */
export interface SupervisorApi {
  report(address: string, report: HostReport): Promise<void>;
  /** These two are the methods of the actor's `SocketKeeper`. */
  resumeSockets(address: string, stored: readonly SocketOutput[]): Promise<SocketResumption>;
  carryOut(address: string, output: SocketOutput): Promise<void>;
  /** Gives a worker on a cluster a bundle, with the packages that the bundle needs. */
  bundle(hash: string): Promise<{ readonly code: string; readonly sourceMap: string }>;
  /** Whether the runtime has got a signal to stop, or gets one in a moment. */
  isSignalled(): Promise<boolean>;
}

export type JobWarning = "timeout" | "preemption";

/** What the runtime asks of a job's runner. */
export interface JobRunnerApi {
  /**
   * Warns that the attempt is about to be ended, in `leftMs` if it is pre-empted. Resolves with whether the job will
   * save a checkpoint or its result, and exit.
   */
  warn(warning: JobWarning, leftMs?: number): Promise<boolean>;
  closeInspector(): Promise<void>;
}

/** What a job's runner asks of its parent: the runtime or, on a cluster's node, the `JobSupervisor`. */
export interface JobSupervisorApi {
  /** Resolves when a debugger has attached to `url` and is ready. */
  awaitDebugger(url: string): Promise<void>;
}

/** The descriptor on which a child finds its pipe to the runtime. */
export const SUPERVISOR_FD = 3;

export interface WorkerSetup {
  /** Changes to the environment, made before any user code runs. `undefined` removes a variable. */
  readonly env: Record<string, string | undefined>;
  readonly cwd?: string | undefined;
  /** Whether the worker goes on after a signal that the runtime has got too. */
  readonly outlivesStopSignals?: boolean;
}

/** Calls that have not started are handed back when the actor is `leaving`, and fail when the runtime is `stopping`. */
export type StopReason = "leaving" | "stopping";

/** A replica's code is loaded in a way of its own, which takes over a server. */
export type CodeUse = "actor" | "replica";

export interface ExportDescription {
  readonly kind: "class" | "function" | "object" | "value";
  /** The class's `static options`, unchecked. */
  readonly options: unknown;
  readonly methods: readonly string[];
}

/** What a worker is to host. A call names the host that it is for by `address`. */
export type HostSpec = ActorHostSpec | ReplicaHostSpec | PoolHostSpec | BatcherHostSpec;

/** What differs between one start of an actor and the next. */
export interface StartInfo {
  /** Restarts after a crash, since the runtime started. */
  readonly restarts: number;
  /** Whether this actor has been constructed before: it crashed, was reloaded, or outlasted its runtime. */
  readonly isRestart: boolean;
  /** Whether an earlier run has had sockets, which this run must take over before the user's code starts. */
  readonly hasSockets?: boolean;
}

interface UserCodeSpec {
  readonly address: string;
  readonly code: CodeRef;
  /** The constructor's arguments, encoded, in base 64. */
  readonly args: string;
}

export interface ActorHostSpec extends UserCodeSpec {
  readonly role: "actor" | "family";
  readonly rules: ActorSettings;
  readonly name: string | undefined;
  readonly namespace: string;
  /** Where a durable actor, or a durable family, keeps its state. */
  readonly journal: string | undefined;
  /** Names the reload or deploy that gave the actor its code. It is stored together with the state that this code writes. */
  readonly updateId?: string | undefined;
  readonly sleepAfterS: number;
}

export interface ReplicaHostSpec extends UserCodeSpec {
  readonly role: "replica";
  readonly application: string;
  readonly deployment: string;
  readonly userConfig: unknown;
  readonly limits: ReplicaLimits;
}

export interface ReplicaLimits {
  readonly maxConcurrentQueries: number;
  readonly maxConnections: number;
  /** Whether streams count against `maxConnections`. Otherwise they count against `maxConcurrentQueries`. */
  readonly countsStreamsApart: boolean;
}

export type ReplicaCommand =
  | { readonly kind: "checkHealth" }
  | { readonly kind: "reconfigure"; readonly userConfig: unknown }
  | { readonly kind: "limit"; readonly limits: ReplicaLimits }
  /** Gives `ClosedConnections`. */
  | { readonly kind: "closeConnections" };

/** What a stopping replica has ended when its grace period was over. */
export interface ClosedConnections {
  /** WebSockets, event streams and long polls, whose clients have been told to connect again. */
  readonly closed: number;
  /** Other streams, which are left incomplete. */
  readonly cutOff: number;
}

export interface PoolHostSpec {
  readonly role: "pool";
  readonly address: string;
  readonly maxMemoryMb: number;
}

export interface BatcherHostSpec {
  readonly role: "batcher";
  readonly address: string;
  readonly name: string;
  readonly options: BatcherOptions;
  readonly journal: string;
}

/** What a named batcher answers to `take`. */
export interface LeasedBatch {
  readonly lease: string;
  readonly rows: unknown[];
}

/** Figures that a hosted actor keeps the runtime up to date on. */
export interface HostReport {
  readonly batcher?: BatcherFigures;
  /** The rows that have gone into and out of a batcher since its latest start. */
  readonly flow?: { readonly added: number; readonly finished: number };
  /** Lines for the host's own log, for a host that shares its worker's output with others. Each is reported once. */
  readonly notes?: readonly string[] | undefined;
  readonly mailbox?: number;
  readonly activity?: ReplicaActivity;
  readonly members?: { readonly awake: number; readonly total: number };
  /** About how much of the disk the entries in `storage` take. */
  readonly storageBytes?: number | undefined;
  readonly warning?: string | undefined;
  /** Set while the host cannot do its work, as on a full disk. */
  readonly impairment?: Impairment | undefined;
  /** The alarms that have been set aside. */
  readonly failedAlarms?: FailedAlarms;
  /** Of the instances that an orderly stop has ended, how many could not save their last changes. The log says why. */
  readonly unsaved?: number | undefined;
  /** Set once a stop has nothing left to do but the user's handlers of SIGTERM, which may end the process. */
  readonly mayExit?: true;
  /** Set when the actor has finished its work and asks to be stopped for good. The text is the reason. */
  readonly exit?: string;
  /** Set when a shared actor has failed while its process lives on. The text is the reason. */
  readonly crash?: string;
}

/**
 * Has glibc keep some freed memory instead of returning it at once, which halves the time that a large argument takes
 * to arrive. glibc reads these variables as a worker starts. The worker then removes them, so that they reach no child process.
 */
export const WORKER_TUNING = { MALLOC_MMAP_THRESHOLD_: "33554431", MALLOC_TRIM_THRESHOLD_: "134217727" };
