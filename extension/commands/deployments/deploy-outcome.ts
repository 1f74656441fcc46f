import { readWrittenConfig } from "../../../runtime/code/config-file";
import type { ApplicationInfo } from "../../../runtime/contracts/deployments/status";
import { CONFIG_FILE } from "../../../runtime/contracts/names";
import { untilRunning } from "../../../runtime/sdk/tools/deployments";
import { deploymentCautions } from "../../../runtime/sdk/tools/until-deployed";
import type { CommandContext } from "../command-context";
import { working } from "../prompts/progress";

export const UNDONE_BY_CONFIG = `${CONFIG_FILE} declares it, so the next deploy of that file undoes this change.`;

interface Deploying {
  readonly title: string;
  /** The application's name. */
  readonly name: string;
  /** Set if only one of its deployments is deployed. */
  readonly deployment?: string | undefined;
  /** The export that the user has picked, at which a refusal that names no line is shown. */
  readonly target?: string;
}

/** Waits until what `submit` stores is running. The cautions say what still needs attention then. */
export function deployAndWait(
  { monitor, problems }: CommandContext,
  { title, name, deployment, target }: Deploying,
  submit: () => Promise<unknown>,
): Promise<{ application: ApplicationInfo; cautions: string[] }> {
  const { client } = monitor;
  return working(title, () =>
    problems.track(monitor, { kind: "application", name, deployment, target }, async () => {
      await submit();
      const application = await untilRunning(client, name, deployment);
      const status = await client.control.request("status.get", {});
      return { application, cautions: deploymentCautions(status, application, deployment) };
    }),
  );
}

/** Whether the folder's `troupe.json`, as it is on disk, declares the application or that one deployment of it. */
export function isDeclared(root: string, name: string, deployment?: string): boolean {
  try {
    const { applications = {} } = readWrittenConfig(root) ?? {};
    if (!Object.hasOwn(applications, name)) return false;
    return deployment === undefined || Object.hasOwn(applications[name]?.deployments ?? {}, deployment);
  } catch {
    // A file that cannot be read cannot be deployed either.
    return false;
  }
}
