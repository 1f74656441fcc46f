import { join } from "node:path";
import { PromiseCache } from "../../base/promise-cache";
import { portableBundle, type PortableBundle } from "../../code/portable-bundle";
import { type Resources, resourcesOf } from "../../contracts/cluster/resources";
import type { ClusterInfo } from "../../contracts/cluster/status";
import { troupeError } from "../../contracts/errors/errors";
import { CONFIG_FILE } from "../../contracts/names";
import { BUNDLE_FILE, type Workspace } from "../../storage/workspace";
import { describeResources } from "../../views/resources";
import type { Events } from "../dashboard/events";
import type { LocalWorkers } from "../workers/local-workers";
import { shapeFor } from "./allocation-plan";
import { Allocations, type ScalingContext } from "./allocations";
import { DialBackListener } from "./dial-back";
import type { Engine } from "./engine";
import type { HelloRequest } from "./link-protocol";
import { NodePool } from "./node-pool";

/** Where the runtime takes control connections, and the token that it asks for. */
export type ControlAddress = HelloRequest["control"];

const KEEP_BUNDLE_MS = 60_000;

/**
 * One of the clusters in `troupe.json`: its engine, the allocations that Troupe holds there, and the pool of nodes that
 * those allocations provide. An edit of the entry replaces `engine` and keeps the rest, so running work goes on.
 */
export class Cluster implements ScalingContext {
  /**
   * Whether the entry has been removed from `troupe.json`. A retired cluster takes no new work, but stays until its
   * workers have ended, so that an accidental edit ends nothing.
   */
  isRetired = false;
  readonly nodePool = new NodePool();
  readonly dialBack = new DialBackListener();
  readonly allocations = new Allocations(this);
  readonly #portableBundles = new PromiseCache<PortableBundle>(KEEP_BUNDLE_MS);

  /** `control` resolves once the runtime listens. */
  constructor(
    public engine: Engine,
    readonly workspace: Workspace,
    readonly workers: LocalWorkers,
    readonly control: Promise<ControlAddress>,
    readonly events: Events,
  ) {}

  /** The sizes of allocation that `troupe.json` allows, if it lists any. */
  get shapes(): Resources[] | undefined {
    return this.engine.config.workers?.shapes?.map(resourcesOf);
  }

  get hasWorkers(): boolean {
    return this.allocations.status().some(({ workers }) => workers > 0);
  }

  refuseIfNoShapeFits(subject: string, needs: Resources): void {
    if (shapeFor(needs, this.shapes)) return;
    const shapes = this.shapes?.map(describeResources).join("; ") ?? "";
    throw troupeError(
      "NEVER_FITS",
      `${subject} asks for ${describeResources(needs)}, which none of the "workers.shapes" of "${this.engine.name}" has (${shapes}). Add a larger one.`,
    );
  }

  /**
   * A bundle together with its packages, for a node that cannot read this machine's files. It is a second build of the
   * frozen bundle, so it has the same version of the code, and the first build still serves for debugging here. Workers
   * that start together share one build.
   */
  portableBundle(hash: string): Promise<PortableBundle> {
    const frozenFile = join(this.workspace.bundleFolder(hash), BUNDLE_FILE);
    return this.#portableBundles.get(hash, () => portableBundle(frozenFile, this.engine.config.external));
  }

  status(): ClusterInfo {
    const { name, config, info } = this.engine;
    return {
      name,
      type: config.type,
      state: info.state,
      message: this.isRetired
        ? `${CONFIG_FILE} no longer names it. It stays until its workers have ended.`
        : info.message,
      nodes: info.nodes,
      dashboardUrl: config.address ?? null,
      allocations: this.allocations.status(),
      ...this.nodePool.status(),
      lastAction: this.allocations.lastAction,
    };
  }

  /** Rejects the waiting workers with `error`, and gives back all allocations. */
  async close(error: unknown): Promise<void> {
    this.nodePool.close(error);
    await this.allocations.close();
  }
}
