import type { DeploymentCard, Frame } from "../../runtime/contracts/dashboard/messages";
import type { ApplicationInfo } from "../../runtime/contracts/deployments/status";
import type { Status } from "../../runtime/contracts/status";
import { rowId } from "../../runtime/views/row-ids";
import { failedRequestRowId } from "../failures/failure";

const MAX_ENDED_PIPELINES = 2;

export type Cards = Pick<Frame, "deployments" | "batchers" | "pipelines" | "olderPipelineCount">;

/** A pipeline that has failed, or has failed rows, keeps its card however many have run since. */
export function cardsOf({ applications, batchers, pipelines }: Status): Cards {
  const running = pipelines.filter(({ state }) => state === "RUNNING");
  const ended = pipelines.filter(({ state }) => state !== "RUNNING").reverse();
  const shown = ended.filter(
    ({ state, failedRows }, index) => index < MAX_ENDED_PIPELINES || state === "FAILED" || failedRows > 0,
  );
  return {
    deployments: applications.flatMap(deploymentCards),
    batchers,
    pipelines: [...running, ...shown],
    olderPipelineCount: ended.length - shown.length,
  };
}

/** The names of the series that the cards draw. */
export function seriesOf({ deployments, batchers, pipelines }: Cards): string[] {
  return [
    ...deployments.map(({ row }) => row),
    ...batchers.map(({ name }) => rowId.batcher(name)),
    ...pipelines.map(({ id }) => rowId.pipeline(id)),
  ];
}

function deploymentCards(application: ApplicationInfo): DeploymentCard[] {
  return application.deployments.map((deployment, index) => {
    const { name, failedRequests } = deployment;
    const row = rowId.deployment(application.name, name);
    return {
      row,
      name: name === application.name ? name : `${application.name} › ${name}`,
      route: index === 0 ? application.route : null,
      deployment,
      failedRequests: failedRequests.map((request) => ({ ...request, row: failedRequestRowId(row, request) })),
    };
  });
}
