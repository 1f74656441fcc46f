export type { ClusterInfo, ResourceRequest } from "../protocol/cluster";
export {
  ActorAlreadyExistsError,
  ActorDiedError,
  ActorNotFoundError,
  ActorUnavailableError,
  BackPressureError,
  CallCycleError,
  CallTimeoutError,
  DeploymentUnavailableError,
  type ErrorCode,
  FailedJobError,
  FailedSubmissionError,
  PendingCallsLimitExceeded,
  TroupeError,
  UncompletedJobError,
  WorkerDiedError,
} from "../protocol/errors";
export type {
  ActorOptions,
  AutoscalingOptions,
  BatcherOptions,
  CallOptions,
  DeploymentOptions,
  FamilyOptions,
  JobOptions,
  RemoteOptions,
} from "../protocol/options";
export type { PipelineInfo } from "../protocol/pipeline";
export type { FailureReport } from "../protocol/report";
export type { ActorInfo, ApplicationInfo, BatcherInfo, JobInfo, JobState, Status } from "../protocol/status";
export { type ActorContext, currentActor, currentCall, exitActor } from "./actors/actor-context";
export type { Family } from "./actors/family";
export { withOptions } from "./calls/call-options";
export type { Handle, Received } from "./calls/handle-types";
export { connect, type ConnectOptions } from "./connect";
export type { Columns, Dataset } from "./data/dataset";
export type {
  BatchesOptions,
  BatchStageOptions,
  ReadOptions,
  RunOptions,
  StageOptions,
  WriteOptions,
} from "./data/options";
export type { WriteSummary } from "./data/pipeline/write";
export type { Delivery, NamedBatcher } from "./data/named-batcher";
export { asCompleted } from "./jobs/as-completed";
export type { Executor } from "./jobs/executor";
export type { Job } from "./jobs/job";
export { type Checkpoint, Checkpointable, JobEnvironment } from "./jobs/job-environment";
export type { MapOptions, MapResult } from "./pool/map";
export type { RemoteFunction } from "./pool/remote";
export { target, type Target } from "./targets";
export type { Troupe } from "./troupe";

declare global {
  interface ImportMeta {
    /** In code that Troupe compiled: whether this is the file that was given to `troupe run`. */
    main: boolean;
  }
}
