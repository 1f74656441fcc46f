import type { Clock } from "../base/clock";
import type { SocketDelivery, SocketKeeper } from "../contracts/actors/socket-traffic";
import type { CodeRef } from "../contracts/target";
import type { ReviveHandle } from "../contracts/values/value-reader";
import type { HostReport, ReplicaCommand, StartInfo, StopReason } from "../contracts/worker";
import type { IncomingCall } from "../rpc/incoming-call";
import type { Probe } from "../rpc/run";
import type { Deployable } from "./deployments/load-deployable";

/**
 * Something that a worker serves calls for: an actor, a family, a replica, a pool's functions or a batcher. To the
 * runtime all of these are actors, so they share one supervisor, one path for calls and one path for logs.
 */
export interface Host {
  /** Resolves with the names of the user's methods, once the host is ready for calls. */
  start(): Promise<string[]>;
  receive(call: IncomingCall): void;
  /** Carries on a search for a deadlock that has followed one of the host's calls. */
  probe?(call: IncomingCall, probe: Probe): void;
  deliver?(delivery: SocketDelivery): void;
  command?(command: ReplicaCommand): Promise<unknown>;
  /** Lets running calls finish, and runs the user's clean-up. */
  stop(reason: StopReason): Promise<void>;
  /**
   * Lets go of everything at once; unanswered calls are lost. This always comes last, even after `stop` or a failed
   * start.
   */
  abandon(): void;
  /** The process is about to exit. With "goodbye", every call that is then unanswered counts as never started. */
  onProcessExit?(): "goodbye";
}

/** What the worker offers to what it hosts. */
export interface HostServices {
  readonly start: StartInfo;
  /** The path of the socket on which this process takes calls. */
  readonly socket: string;
  readonly clock: Clock;
  readonly revive: ReviveHandle;
  readonly socketKeeper: SocketKeeper;
  load(code: CodeRef): Promise<unknown>;
  loadDeployable(code: CodeRef): Promise<Deployable>;
  /** Tells all callers that the process is leaving, and waits until they have what was sent to them. */
  partFromCallers(): Promise<void>;
  /** Resolves once the runtime has the report. */
  report(report: HostReport): Promise<void>;
}
