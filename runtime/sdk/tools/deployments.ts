// The two halves of a deploy, for tools that do something else between them.

export { running, submitDeployment } from "../deployments/deployments";
