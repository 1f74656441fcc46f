export {
  ActorAlreadyExistsError,
  ActorDiedError,
  ActorNotFoundError,
  ActorUnavailableError,
  BackPressureError,
  DeploymentUnavailableError,
  type ErrorCode,
  FailedJobError,
  FailedSubmissionError,
  TroupeError,
  UncompletedJobError,
} from "../protocol/errors";
export type { ActorOptions, BatcherOptions, DeploymentOptions, JobOptions } from "../protocol/options";
export type { ActorInfo, ApplicationInfo, BatcherInfo, JobInfo, JobState, Status } from "../protocol/status";
export type { Handle, Received } from "./calls/handle-types";
export { connect, type ConnectOptions } from "./connect";
export type { NamedBatcher } from "./data/named-batcher";
export type { Executor } from "./jobs/executor";
export type { Job } from "./jobs/job";
export type { Troupe } from "./troupe";
