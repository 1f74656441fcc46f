import type { IncomingCall } from "../io/peer";
import type { ReviveHandle } from "../io/value-reader";
import type { Workspace } from "../io/workspace";
import type { CodeRef } from "../protocol/target";
import type { HostReport, StopReason } from "../protocol/worker";

/** Something that a worker serves calls for: an actor, a replica or a batcher. */
export interface Host {
  readonly methods: string[];
  receive(call: IncomingCall): void;
  /** Lets running calls finish, and cleans up. */
  stop(reason: StopReason): Promise<void>;
  /** Gives up at once; unanswered calls are lost. */
  abandon(): void;
}

/** What the worker offers to what it hosts. */
export interface HostServices {
  readonly workspace: Workspace;
  readonly revive: ReviveHandle;
  load(code: CodeRef): Promise<unknown>;
  /** Resolves once the runtime has taken note. */
  report(report: HostReport): Promise<void>;
}
