// The two halves of a deploy, for tools that do something else between them.

export { untilRunning, submitDeployment } from "../deployments/deployments";
