import type { ApplicationDefinition, DeploymentDefinition } from "../../../runtime/contracts/deployments/definition";
import type { ApplicationInfo } from "../../../runtime/contracts/deployments/status";
import { parseTarget } from "../../../runtime/contracts/target";
import { realPathOf } from "../../editor-uri";
import type { RuntimeMonitor } from "../../runtime-monitor";
import { choose } from "../prompts";
import type { PickedExport } from "../prompts/pick-export";
import { readStatus } from "../prompts/read-status";

/** The deployment that a deploy updates. */
export interface Existing {
  readonly application: ApplicationDefinition;
  readonly deployment: DeploymentDefinition;
  /** Whether the picked export takes the place of another. */
  readonly isAnotherClass: boolean;
}

/** A folder's applications, as they bear on the deploy of one export. */
export class ExistingDeployments {
  static async read(monitor: RuntimeMonitor, { target, found }: PickedExport): Promise<ExistingDeployments> {
    const status = await readStatus(monitor);
    const applications = status?.applications.filter((application) => application.status !== "DELETING") ?? [];
    const { file, exportName } = parseTarget(target, monitor.root);
    return new ExistingDeployments(monitor, { file, exportNames: found?.server?.names ?? [exportName] }, applications);
  }

  private constructor(
    private readonly monitor: RuntimeMonitor,
    private readonly picked: { readonly file: string; readonly exportNames: readonly string[] },
    readonly applications: readonly ApplicationInfo[],
  ) {}

  /** The application that runs the export already. Of several, this is the one that was deployed last. */
  get home(): string | undefined {
    const homes = this.applications.filter(({ deployments }) => deployments.some(this.#isPicked));
    return homes.sort((a, b) => b.deploymentTimestamp - a.deploymentTimestamp)[0]?.name;
  }

  /** The application's deployment of the export or, if it has none, the one that takes its requests. */
  async pickIn(name: string, title: string): Promise<Existing | undefined> {
    if (!this.applications.some((application) => application.name === name)) return undefined;
    const application = await this.monitor.client.control.request("deployments.definition", { name });
    if (!application) return undefined;
    const same = application.deployments.filter(this.#isPicked);
    const choices = same.map((value) => ({ label: value.name, value }));
    const chosen = same.length > 1 ? await choose(title, "Pick the deployment to update", choices) : same[0];
    return { application, deployment: chosen ?? application.deployments[0], isAnotherClass: !chosen };
  }

  readonly #isPicked = ({ target }: { readonly target: string }): boolean => {
    const { file, exportName } = parseTarget(target, this.monitor.root);
    return this.picked.exportNames.includes(exportName) && realPathOf(file) === realPathOf(this.picked.file);
  };
}
