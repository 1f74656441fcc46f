export { ReplicaName } from "../../contracts/deployments/replica-name";
export type { ApplicationStatus, DeploymentStatus, StatusTrigger } from "../../contracts/deployments/status";
export type { BatchOptions } from "../../contracts/options/types";
export { batched, type Batched } from "./batched";
export { ApplicationStatusInfo, DeploymentStatusInfo, StatusOverview } from "./status-messages";
