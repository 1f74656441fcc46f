import type { WireError } from "./errors/wire-error";
import type { ActorOptions, FamilyOptions } from "./options/types";

/** Where one run of an actor takes calls. A restart gives the actor a new incarnation. */
export interface ActorLocation {
  readonly id: string;
  readonly incarnation: string;
  readonly socket: string;
  readonly policy?: ActorSettings | undefined;
}

/** An actor's options as its callers and its worker get them. Each reads the few that it applies. */
export type ActorSettings = Omit<ActorOptions & FamilyOptions, "env" | "envFile">;

/** What became of an incarnation that a caller lost touch with. */
export interface IncarnationOutcome {
  /** False if the runtime believes that the incarnation is still alive. */
  readonly hasEnded: boolean;
  /** The error for the calls that were interrupted. */
  readonly error: WireError;
}

/** What a caller needs to send requests to a deployment. */
export interface RoutingTable {
  /** Differs whenever anything else here does. */
  readonly revision: string;
  readonly replicas: readonly RunningReplicaInfo[];
  readonly maxQueuedRequests: number;
  /** The error for requests, if there is no replica and none is being started. */
  readonly unavailable?: WireError | undefined;
}

export interface RunningReplicaInfo {
  readonly deploymentName: string;
  readonly replicaTag: string;
  readonly actorHandle: ActorLocation;
  readonly maxConcurrentQueries: number;
  /** Always false: every replica runs on Node. */
  readonly isCrossLanguage: boolean;
}
