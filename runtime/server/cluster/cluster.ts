import { join } from "node:path";
import { portableBundle, type PortableBundle } from "../../code/portable-bundle";
import { type Resources, resourcesOf } from "../../contracts/cluster/resources";
import type { ClusterInfo } from "../../contracts/cluster/status";
import { troupeError } from "../../contracts/errors/errors";
import { CONFIG_FILE } from "../../contracts/names";
import { BUNDLE_FILE, type RuntimeAddress, type Workspace } from "../../storage/workspace";
import { describeResources } from "../../views/resources";
import type { Events } from "../dashboard/events";
import type { LocalWorkers } from "../workers/local-workers";
import { shapeFor } from "./allocation-plan";
import { Allocations } from "./allocations";
import { DialBack } from "./dial-back";
import type { Engine } from "./engine";
import { NodePool } from "./node-pool";

export type ControlAddress = Pick<RuntimeAddress, "url" | "token">;

const REUSE_MS = 60_000;

/** One of the workspace's clusters, for as long as `troupe.json` names it. */
export class Cluster {
  /** `troupe.json` no longer names it. It takes no new work, and a slip of the hand costs none that is running. */
  isRetired = false;
  readonly nodePool = new NodePool();
  readonly dialBack = new DialBack();
  readonly allocations = new Allocations(this);
  readonly #portable = new Map<string, Promise<PortableBundle>>();

  /** `control` resolves once the runtime listens. */
  constructor(
    public engine: Engine,
    readonly workspace: Workspace,
    readonly workers: LocalWorkers,
    readonly control: Promise<ControlAddress>,
    readonly events: Events,
  ) {}

  get shapes(): Resources[] | undefined {
    return this.engine.config.workers?.shapes?.map(resourcesOf);
  }

  refuseIfNoShapeFits(subject: string, needs: Resources): void {
    if (shapeFor(needs, this.shapes)) return;
    const shapes = this.shapes?.map(describeResources).join("; ") ?? "";
    throw troupeError(
      "NEVER_FITS",
      `${subject} asks for ${describeResources(needs)}, which none of the "workers.shapes" of "${this.engine.name}" has (${shapes}). Add a larger one.`,
    );
  }

  /** The workers that start together share one build. */
  portableBundle(hash: string): Promise<PortableBundle> {
    let bundle = this.#portable.get(hash);
    if (!bundle) {
      bundle = portableBundle(join(this.workspace.bundleFolder(hash), BUNDLE_FILE), this.engine.config.external);
      this.#portable.set(hash, bundle);
      const forget = (): void => void this.#portable.delete(hash);
      bundle.then(() => setTimeout(forget, REUSE_MS).unref(), forget);
    }
    return bundle;
  }

  status(): ClusterInfo {
    const { name, config, info } = this.engine;
    return {
      name,
      type: config.type,
      ...info,
      dashboardUrl: config.address ?? null,
      ...(this.isRetired && { message: `${CONFIG_FILE} no longer names it. It stays until its workers have ended.` }),
      allocations: this.allocations.status(),
      ...this.nodePool.status(),
      lastAction: this.allocations.lastAction,
    };
  }

  async close(error: unknown): Promise<void> {
    this.nodePool.close(error);
    await this.allocations.close();
  }
}
