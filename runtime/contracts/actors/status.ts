import type { Impairment } from "../condition";
import type { SourceLocation } from "../errors/errors";
import type { FailedAlarms } from "./alarms";

export type ActorState = "PENDING" | "ALIVE" | "RESTARTING" | "DEAD";

export interface ActorInfo {
  readonly id: string;
  readonly name: string | null;
  readonly namespace: string;
  readonly target: string;
  readonly state: ActorState;
  readonly pid: number | null;
  /** For an actor on a cluster, which has no `pid`: `<cluster>/<host>`. */
  readonly node: string | null;
  readonly methods: readonly string[];
  readonly durable: boolean;
  readonly shared: boolean;
  /** Restarts after a crash, since the runtime started. */
  readonly restarts: number;
  /** Why the actor last crashed; empty if it never has. */
  readonly lastCrash: string;
  /** When the actor last crashed, in milliseconds since the epoch. */
  readonly lastCrashAtMs: number | null;
  /** Set while an actor that is not dead cannot do its work, as in a crash loop or an endless loop. */
  readonly impairment: Impairment | null;
  /** Whether the source has been edited since the code that the actor runs was frozen. A reload moves it on. */
  readonly isOutdated: boolean;
  /** The alarms that have used up their attempts, and were set aside. */
  readonly failedAlarms: FailedAlarms;
  /** Calls that are running or waiting, as of a moment ago. */
  readonly mailbox: number;
  /** Set for a family: how many members are in memory, and how many it has in all. */
  readonly members: { readonly awake: number; readonly total: number } | null;
  /** About how much of the disk its `storage` takes, or that of all its members. Null unless it is durable and running. */
  readonly storageBytes: number | null;
  /** The WebSockets that are open to it, or to its members. */
  readonly sockets: number;
  /** Something that works but needs attention, such as a very large state; otherwise empty. */
  readonly warning: string;
  /** Why the actor is dead or restarting, or what it is waiting for; otherwise empty. */
  readonly message: string;
  /** @internal See `Explanation`. */
  readonly summary?: string | undefined;
  readonly location?: SourceLocation | undefined;
  /** @internal False for an actor whose first start has not succeeded. */
  readonly hasRun: boolean;
  /** @internal Whether `troupe.json` declares the actor. Its death is then a problem even if it has never run. */
  readonly isDeclared: boolean;
  /** @internal Set for a dead actor whose owner has ended since. Nothing needs it, and it cannot be restarted. */
  readonly isAbandoned?: boolean | undefined;
  /** @internal Set if the latest deploy could not update this declared actor, which runs on as it was. */
  readonly deployFailure?: string | undefined;
  /** @internal Why the latest reload or update did not start, until the source that it was made from is edited. */
  readonly failedUpdate?: { readonly message: string; readonly location?: SourceLocation | undefined } | undefined;
}
