export { ReplicaName } from "../../protocol/replica-name";
export type { ApplicationStatus, DeploymentStatus, StatusTrigger } from "../../protocol/status";
export { batched, type Batched, type BatchOptions } from "./batched";
export { ApplicationStatusInfo, DeploymentStatusInfo, StatusOverview } from "./status-messages";
