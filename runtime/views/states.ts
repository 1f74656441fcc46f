import type { ActorState } from "../contracts/actors/status";
import type { Check, ClusterInfo } from "../contracts/cluster/status";
import type { ImpairmentKind } from "../contracts/condition";
import type { ApplicationStatus, DeploymentStatus, ReplicaState } from "../contracts/deployments/status";
import type { JobState } from "../contracts/jobs/status";
import type { ScheduleInfo } from "../contracts/schedules/status";
import type { Health } from "../contracts/status";

/** Every state that is shown to the user. "WAITING" is that of a worker for which a cluster has no room yet. */
export type ShownState =
  | ActorState
  | ApplicationStatus
  | DeploymentStatus
  | ReplicaState
  | ImpairmentKind
  | Health["state"]
  | JobState
  | ScheduleInfo["state"]
  | ClusterInfo["state"]
  | Uppercase<Check["outcome"]>
  | "WAITING";

/** What a state means for the user. The terminal, the tree and the dashboard each have a colour or an icon for a tone. */
export type Tone = "good" | "busy" | "waiting" | "warning" | "bad" | "off";

const TONES: Record<ShownState, Tone> = {
  RUNNING: "good",
  HEALTHY: "good",
  ALIVE: "good",
  ACTIVE: "good",
  DONE: "good",
  REACHABLE: "good",
  OK: "good",
  DEPLOYING: "busy",
  DELETING: "busy",
  UPDATING: "busy",
  UPSCALING: "busy",
  DOWNSCALING: "busy",
  STARTING: "busy",
  STOPPING: "busy",
  PENDING: "busy",
  RESTARTING: "busy",
  UNKNOWN: "busy",
  QUEUED: "waiting",
  WAITING: "waiting",
  UNHEALTHY: "warning",
  CRASHING: "warning",
  UNRESPONSIVE: "warning",
  STUCK: "warning",
  FAILING: "warning",
  NEEDS_ATTENTION: "warning",
  WARNING: "warning",
  DEPLOY_FAILED: "bad",
  DEAD: "bad",
  FAILED: "bad",
  TIMEOUT: "bad",
  UNREACHABLE: "bad",
  NOT_STARTED: "off",
  CANCELLED: "off",
  PAUSED: "off",
};

export function toneOf(state: ShownState): Tone {
  return TONES[state];
}

/** The tone of a job or a pipeline. Unlike a service, such work is meant to end, so it is busy while it is running. */
export function toneOfWork(state: JobState): Tone {
  return state === "RUNNING" ? "busy" : toneOf(state);
}

/** Whether the state says that something has gone wrong. */
export function isTrouble(state: ShownState): boolean {
  const tone = toneOf(state);
  return tone === "warning" || tone === "bad";
}

/** "deploy failed" for `DEPLOY_FAILED`. A state is always spelled out, for users who cannot tell the colours apart. */
export function stateLabel(state: ShownState): string {
  return state.toLowerCase().replaceAll("_", " ");
}
