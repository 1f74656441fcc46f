export type { ClusterInfo, ResourceRequest } from "../contracts/cluster/status";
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
} from "../contracts/errors/errors";
export type {
  ActorOptions,
  AutoscalingOptions,
  BatcherOptions,
  CallOptions,
  ConnectOptions,
  MapOptions,
  DeploymentOptions,
  FamilyOptions,
  JobOptions,
  RemoteOptions,
} from "../contracts/options/types";
export type { PipelineInfo, WriteSummary } from "../contracts/data/status";
export type { FailureReport } from "../contracts/jobs/report";
export type { Status } from "../contracts/status";
export type { JobInfo, JobState } from "../contracts/jobs/status";
export type { JobTableRow } from "../contracts/jobs/table";
export type { ScheduleInfo } from "../contracts/schedules/status";
export type { BatcherInfo } from "../contracts/batchers/status";
export type { ActorInfo } from "../contracts/actors/status";
export type { ApplicationInfo } from "../contracts/deployments/status";
export { currentActor, currentCall, exitActor } from "./actors/actor-context";
export { type ActorContext } from "../contracts/actors/context";
export type { ActorSocket } from "../contracts/actors/sockets";
export type { ActorStorage, StorageEntry, StorageKey, StorageListOptions } from "../contracts/actors/storage";
export type { Family } from "./actors/family";
export { withOptions } from "./call-options";
export type { Handle, Received } from "./handle-types";
export { connect } from "./connect";
export type { Columns, Dataset } from "./data/dataset";
export type {
  BatchesOptions,
  BatchStageOptions,
  ReadOptions,
  RunOptions,
  StageOptions,
  WriteOptions,
} from "../contracts/options/types";
export type { Delivery, FailedBatch, NamedBatcher } from "./batchers/named-batcher";
export { asCompleted } from "./jobs/as-completed";
export type { Executor } from "./jobs/executor";
export type { Job } from "./jobs/job";
export { Checkpointable, JobEnvironment } from "./jobs/job-environment";
export { step } from "./jobs/step";
export { type Checkpoint } from "../contracts/jobs/running-job";
export type { MapResult } from "./pool/map";
export type { RemoteFunction } from "./pool/remote";
export { target, type Target } from "./targets";
export type { Troupe } from "./troupe";
export type { SharedValue } from "./values/shared-value";

declare global {
  interface ImportMeta {
    /** In code that Troupe compiled: whether this is the file that was given to `troupe run`. */
    main: boolean;
  }
}
