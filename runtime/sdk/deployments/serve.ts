export { ReplicaName } from "../../contracts/deployments/replica-name";
export type { ApplicationStatus, DeploymentStatus, StatusTrigger } from "../../contracts/deployments/status";
export type { BatchOptions, UpgradeOptions } from "../../contracts/options/types";
export { batched, type Batched } from "./batched";
export { ApplicationStatusInfo, DeploymentStatusInfo, StatusOverview } from "./status-messages";
export { upgrade } from "./upgrade";
