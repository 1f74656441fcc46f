import { jobScenarios, withCluster, workerScenarios } from "../../clusters/scenarios";

describe("a cluster of this machine's processes", () => {
  const subject = withCluster(() => ({ type: "local" }));
  workerScenarios(
    subject,
    () => subject.project.processes().filter(({ command }) => command.includes("node-agent")).length,
  );
  jobScenarios(subject);
});
