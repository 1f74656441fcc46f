// The parts of a deploy, for tools that do something else between them.

import type { DeploymentDefinition } from "../../contracts/deployments/definition";
import type { DeploymentName } from "../../contracts/deployments/methods";
import type { DeploymentOptions } from "../../contracts/options/types";
import { decodeArguments } from "../../contracts/values/decode-arguments";
import type { Client } from "../client";

export { untilRunning, submitDeployment } from "../deployments/deployments";

export interface DeploymentUpdate {
  readonly target: string;
  readonly args?: unknown[] | undefined;
  readonly route?: string | undefined;
  /** An option that is set to `undefined` is removed. */
  readonly options: DeploymentOptions;
}

/** Like `submitDeployment`, for an existing deployment, which keeps whatever the update does not mention. */
export async function updateDeployment(client: Client, names: DeploymentName, update: DeploymentUpdate): Promise<void> {
  const { route, options } = update;
  const { target, args } = client.describeWork("deploy", update.target, update.args);
  const cleared = Object.entries(options).flatMap(([key, value]) => (value === undefined ? key : []));
  await client.control.request("deployments.update", {
    ...names,
    target,
    args: update.args && args,
    route,
    options,
    cleared,
  });
}

/** The constructor's arguments, with handles that can be passed on. */
export function argumentsOf(client: Client, { args }: DeploymentDefinition): unknown[] {
  return decodeArguments(args, client.handle);
}
