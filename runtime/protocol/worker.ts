import type { CodeRef } from "./target";

/** What the runtime asks of a worker, over the pipe between them. */
export interface WorkerApi {
  setUp(setup: WorkerSetup): Promise<void>;
  /** Loads the code, which runs its file's top level, and says what the export is. */
  describe(code: CodeRef): Promise<ExportDescription>;
  /** Resolves, with the actor's methods, once it is ready for calls. */
  create(spec: HostSpec): Promise<string[]>;
  /** Lets running calls finish, then runs the clean-up hook. */
  stop(address: string, reason: StopReason): Promise<void>;
  /** Forgets the actor at once. */
  remove(address: string): Promise<void>;
  /** Says goodbye to all callers and ends the process. It never answers. */
  leave(): Promise<void>;
}

/** What a worker tells the runtime. */
export interface SupervisorApi {
  report(address: string, report: HostReport): Promise<void>;
}

/** What a job's runner tells the runtime. */
export interface JobSupervisorApi {
  /** Resolves when a debugger has attached to `url` and is ready. */
  awaitDebugger(url: string): Promise<void>;
}

/** The descriptor on which a child finds its pipe to the runtime. */
export const SUPERVISOR_FD = 3;

export interface WorkerSetup {
  /** Added to the environment before any user code runs. */
  readonly env: Record<string, string>;
}

/** Calls that have not started are handed back when the actor is `leaving`, and fail when the runtime is `stopping`. */
export type StopReason = "leaving" | "stopping";

export interface ExportDescription {
  readonly kind: "class" | "function" | "object" | "value";
  /** The class's `static options`, unchecked. */
  readonly options: unknown;
  readonly methods: readonly string[];
}

/** What a worker is to host. Calls find it by `address`. */
export type HostSpec = ActorHostSpec | ReplicaHostSpec | BatcherHostSpec;

interface UserCodeSpec {
  readonly address: string;
  readonly code: CodeRef;
  /** The constructor's arguments, encoded, in base 64. */
  readonly args: string;
  readonly maxConcurrency: number;
}

export interface ActorHostSpec extends UserCodeSpec {
  readonly role: "actor";
}

export interface ReplicaHostSpec extends UserCodeSpec {
  readonly role: "replica";
}

export interface BatcherHostSpec {
  readonly role: "batcher";
  readonly address: string;
  readonly name: string;
  readonly batchSize: number;
  readonly journal: string;
}

/** Figures that a hosted actor keeps the runtime up to date on. */
export interface HostReport {
  readonly rows?: number;
  readonly done?: boolean;
}
