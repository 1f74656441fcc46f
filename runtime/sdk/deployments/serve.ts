export { ReplicaName } from "../../contracts/deployments/replica-name";
export type { ApplicationStatus, DeploymentStatus, StatusTrigger } from "../../contracts/deployments/status";
export { batched, type Batched, type BatchOptions } from "./batched";
export { ApplicationStatusInfo, DeploymentStatusInfo, StatusOverview } from "./status-messages";
