import type { ChangeNotifier } from "../base/change-notifier";
import type { Clock } from "../base/clock";
import type { Bundler } from "../code/bundler";
import type { Workspace } from "../storage/workspace";
import type { Supervisor } from "./actors/supervisor";
import type { Clusters } from "./cluster/clusters";
import type { Events } from "./dashboard/events";
import type { Debuggers } from "./debug/debuggers";
import type { FileDigests } from "./file-digests";
import type { Logs } from "./logs";
import { OutdatedCode } from "./outdated-code";
import type { Production } from "./production/production";
import type { ActorSockets } from "./sockets/actor-sockets";
import type { Store } from "./store/store";
import type { Placement } from "./workers/placement";
import type { Reaper } from "./workers/reaper";

/** What the runtime's features are built on. */
export interface Services {
  readonly clock: Clock;
  readonly workspace: Workspace;
  readonly store: Store;
  readonly bundler: Bundler;
  readonly clusters: Clusters;
  readonly placement: Placement;
  readonly supervisor: Supervisor;
  readonly sockets: ActorSockets;
  readonly debuggers: Debuggers;
  readonly outdatedCode: OutdatedCode;
  readonly fileDigests: FileDigests;
  readonly reaper: Reaper;
  readonly logs: Logs;
  readonly events: Events;
  /** Notified whenever the status may have changed. */
  readonly changes: ChangeNotifier;
  /** Set under `troupe serve`. */
  readonly production: Production | undefined;
  /** Aborts when a stop of the runtime has drained the deployments. A worker that ends after that has not died, and comes back at the next start. */
  readonly stopping: AbortSignal;
}
