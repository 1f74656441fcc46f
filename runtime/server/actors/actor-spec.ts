import type { ActorSettings } from "../../contracts/routing";
import type { HostSpec } from "../../contracts/worker";
import type { LogWriter } from "../logs";
import type { WorkerEnvironment } from "../workers/environment";
import type { ResourceNeed } from "../workers/placement";

/** What the supervisor needs in order to start an actor, and to start it again. */
export interface ActorSpec {
  readonly id: string;
  /** How messages name the actor at the start of a sentence: `Actor "hits"`. */
  readonly subject: string;
  /** The name of the actor's process in the debugger and on the dashboard, if that is not `subject`. */
  readonly title?: string | undefined;
  /** A shorter title, for the dashboard's narrow column. */
  readonly shortTitle?: string;
  /** The id of the actor's row in the editor's tree. */
  readonly row: string;
  /** What the worker is told to host. */
  readonly host: HostSpec;
  /** Callers get this together with the actor's location. */
  readonly policy?: ActorSettings;
  readonly environment: WorkerEnvironment;
  /** Why no process may be started for the actor under this runtime. Like a missing `envFile`, this is waited out. */
  readonly startRefusal?: Error | undefined;
  /** For a user's actor: the full path of its `envFile`, which is looked at for edits. */
  readonly envFilePath?: string;
  /** Whether the actor shares a worker with others that have the same code and environment. */
  readonly shared: boolean;
  /** The name of the actor's log. It also takes what the worker prints, unless there is `openWorkerLog`. */
  readonly log: string;
  /** Opens the writer for what a new worker prints. The worker closes it when it ends. */
  readonly openWorkerLog?: () => LogWriter;
  /** Restarts after a crash, or -1 for no limit. */
  readonly maxRestarts: number;
  /** Absent if the actor runs on this machine and reserves nothing. */
  readonly resourceNeed?: ResourceNeed | undefined;
  /** Whether the actor starts again when its node is lost, whatever `maxRestarts` says. */
  readonly outlivesNode?: boolean;
  /** The name of the connection that asked for the actor. If that connection is being debugged, so is the actor. */
  readonly origin?: string | undefined;
}
