import type { ApplicationInfo, DeploymentSummary } from "../../../runtime/contracts/deployments/status";
import { troupeError } from "../../../runtime/contracts/errors/errors";
import type { Row } from "../../tree/row";
import type { CommandContext } from "../command-context";
import { choose } from "../prompts";

/** The application that the row belongs to or, from the palette, the user's choice. */
export async function pickApplication(
  { monitor }: CommandContext,
  row: Row | undefined,
  title: string,
): Promise<ApplicationInfo> {
  if (row && "application" in row.subject) return row.subject.application;
  const { applications } = await monitor.client.control.request("status.get", {});
  if (applications.length === 0) {
    throw troupeError("APPLICATION_NOT_FOUND", 'There is no application yet. Run "Troupe: Deploy" first.');
  }
  return choose(
    title,
    "Pick an application",
    applications.map((value) => ({ label: value.name, description: value.url, value })),
  );
}

export async function pickDeployment(
  { deployments }: ApplicationInfo,
  row: Row | undefined,
  title: string,
): Promise<DeploymentSummary> {
  if (row?.subject.kind === "deployment") return row.subject.deployment;
  if (deployments.length === 1 && deployments[0]) return deployments[0];
  return choose(
    title,
    "Pick a deployment",
    deployments.map((value) => ({ label: value.name, description: value.target, value })),
  );
}
