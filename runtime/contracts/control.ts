import type { ActorInfo } from "./actors/status";
import type { BatcherInfo } from "./batchers/status";
import type { Resources } from "./cluster/resources";
import type { Check, ClusterInfo, NodePoolView } from "./cluster/status";
import type { ActorSelector, Method, Params } from "./control-requests";
import type { Activity } from "./dashboard";
import type { DebugTarget } from "./debug";
import type { ApplicationInfo } from "./deployments/status";
import type { WireError } from "./errors/wire-error";
import type { JobInfo } from "./jobs/status";
import type { ActorLocation, IncarnationOutcome, RoutingTable } from "./routing";
import type { Status } from "./status";
import type { CodeRef } from "./target";
import type { ActorIdentity } from "./values/handle-ref";

export type { ActorIdentity, ActorSelector, Method, Params };

export type ClientRole = Params<"hello">["role"];

export interface Greeting {
  readonly pid: number;
  readonly version: string;
  readonly protocol: number;
  /** Tells a client whether this runtime is its own: a copied project brings a copy of `runtime.json` along. */
  readonly stateFolder: string;
}

export interface DeploymentName {
  readonly application: string;
  readonly deployment: string;
}

export interface LogSource {
  readonly label: string;
  readonly path: string;
  /** True if nothing more will be written to it. */
  readonly isComplete?: boolean;
}

interface Results {
  hello: Greeting;
  "runtime.stop": null;
  "status.get": Status;
  /** Gives the status now, and pushes it again after each change. */
  "status.subscribe": Status;
  "dashboard.get": Activity;
  "logs.find": LogSource[];

  "actors.spawn": ActorIdentity;
  /** Gives the family of that name, which it creates if there is none. */
  "actors.family": ActorIdentity;
  /** A replica has no `info`. */
  "actors.get": ActorIdentity & { readonly info?: ActorInfo };
  "actors.list": { name: string; namespace: string }[];
  "actors.name": null;
  "actors.kill": null;
  "actors.reload": null;
  "actors.reset": null;
  /** Waits until the actor is alive. */
  "actors.locate": ActorLocation;
  "actors.fate": IncarnationOutcome;

  /** The bundle is kept for as long as the connection lasts. */
  "pool.freeze": CodeRef;
  /** A worker of the caller's own, or `null` if it asked only for a CPU that is free and there is none. */
  "pool.lease": ActorLocation | null;
  "pool.release": null;

  "deployments.deploy": DeploymentName;
  "deployments.redeploy": null;
  "deployments.scale": null;
  "deployments.sources": (DeploymentName & { readonly files: string[] })[];
  "deployments.find": DeploymentName;
  "deployments.status": ApplicationInfo | null;
  /** Waits until the application, or the one deployment, runs or has failed. */
  "deployments.settled": { readonly isRunning: boolean; readonly application: ApplicationInfo };
  /** A caller says how many requests wait in it. */
  "deployments.queued": null;
  /** The names that `troupe.json` declares, and what became of those that it no longer does. */
  "config.apply": Readonly<Record<"applications" | "actors" | "batchers" | "notes", string[]>>;
  "deployments.delete": null;
  /** Waits until the table's revision differs from `after`. */
  "deployments.routes": RoutingTable;

  "batchers.create": ActorIdentity;
  "batchers.get": ActorIdentity;
  "batchers.list": BatcherInfo[];
  "batchers.delete": null;
  /** A driver says how its run is doing, and hears whether it has been cancelled. */
  "pipelines.report": { readonly isCancelled: boolean };
  "pipelines.cancel": null;
  "pipelines.remove": null;

  "jobs.submit": JobInfo[];
  "jobs.rerun": JobInfo[];
  /** Runs a failure again as a job that waits for the watch's debugger. */
  "jobs.debug": JobInfo;
  /** Whether a failure's source has been edited since. */
  "jobs.hasChanged": boolean;
  /** The names of its parameters, as far as its source tells. */
  "jobs.parameters": string[];
  "jobs.get": JobInfo;
  /** With an id: the members of that array, or that one job. The next two also take the id of either. */
  "jobs.list": JobInfo[];
  "jobs.cancel": JobInfo[];
  "jobs.delete": null;
  "jobs.wait": JobInfo;
  /** A wait that ends at once. */
  "jobs.poll": JobInfo;

  "cluster.request": null;
  "cluster.cancel": null;
  /** What the coordinator has allocated to a requester. */
  "cluster.get": Resources[];
  /** The request of a pipeline under autoscaler V1. */
  "cluster.requestTasks": null;
  /** Rejects if a pipeline's stages could never all have a worker. */
  "cluster.admit": null;
  "cluster.watch": NodePoolView;
  /** A pipeline has ended, and so have its requests. */
  "cluster.leave": null;
  /** Asks each engine for its nodes first. */
  "cluster.list": ClusterInfo[];
  "cluster.setTokens": null;
  "cluster.examine": Check[];

  /** From now on, the processes of the subject open their inspectors and are held back until a debugger is ready. */
  "debug.begin": null;
  /** Waits for the next of them, and rejects once the watch has ended. */
  "debug.next": DebugTarget;
  "debug.ready": null;
  /** The debugger has left a process. True if that lives on. */
  "debug.left": boolean;
  "debug.end": null;
}

export type Result<M extends Method> = Results[M];

/** What the runtime sends. After `stopping`, a request that it leaves unanswered was not carried out. */
export type ServerMessage =
  | { readonly id: number; readonly result: unknown }
  | { readonly id: number; readonly error: WireError }
  | { readonly event: "status"; readonly status: Status }
  | { readonly event: "stopping" };

/** The one line that a starting runtime writes to its standard output. */
export type StartOutcome =
  { readonly kind: "ready" | "taken" } | { readonly kind: "failed"; readonly error: WireError };
