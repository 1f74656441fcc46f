import { ChangeNotifier } from "../../base/change-notifier";
import { amountOf, fits, minus, type Resources, sumOf } from "../../contracts/cluster/resources";

/** The kind of work that holds a claim. Replicas count as actors. */
export type Holder = "job" | "actor" | "stage";

/** The resources that one job or worker has for itself until it releases them. */
export interface Claim {
  readonly holder: Holder;
  readonly needs: Resources;
  /** The variables that tell the holder's process which GPUs are its own. */
  readonly env: Readonly<Record<string, string>>;
  /** How many waits for other jobs the holder is in. While there is any, its CPUs are lent out and count as free. */
  loans: number;
  /** Releasing twice is harmless. */
  release(): void;
}

/**
 * What one machine or allocation has, and who holds it. Each GPU belongs to at most one claim. This is only
 * bookkeeping: nothing here stops a process from using more than it has claimed.
 */
export class NodeResources {
  /** Notified when a claim has been released. */
  readonly changes = new ChangeNotifier();
  readonly claims = new Set<Claim>();
  #freeGpuIds: string[];

  /** `gpuIds` names the devices, where they are not simply numbered from 0. */
  constructor(
    readonly total: Resources,
    gpuIds: readonly string[] = [],
  ) {
    this.#freeGpuIds = Array.from({ length: amountOf(total, "GPU") }, (_, index) => gpuIds[index] ?? String(index));
  }

  /** What all claims, or those of one kind of holder, have asked for. This includes CPUs that count as free. */
  used(holder?: Holder): Resources {
    const claims = [...this.claims].filter((claim) => holder === undefined || claim.holder === holder);
    return sumOf(claims.map(({ needs }) => needs));
  }

  get free(): Resources {
    const held = [...this.claims].map(({ holder, needs, loans }) => heldBy(holder, needs, loans));
    return minus(this.total, sumOf(held));
  }

  hasRoomFor(holder: Holder, needs: Resources): boolean {
    return fits(needs, this.total) && fits(heldBy(holder, needs), this.free);
  }

  /** The caller must have checked `hasRoomFor`, and must release the claim. */
  take(holder: Holder, needs: Resources): Claim {
    const gpuIds = this.#freeGpuIds.splice(0, amountOf(needs, "GPU"));
    const claim: Claim = {
      holder,
      needs,
      loans: 0,
      env: gpuIds.length > 0 ? { CUDA_VISIBLE_DEVICES: gpuIds.join() } : {},
      release: () => {
        if (!this.claims.delete(claim)) return;
        this.#freeGpuIds = [...gpuIds, ...this.#freeGpuIds];
        this.changes.notify();
      },
    };
    this.claims.add(claim);
    return claim;
  }
}

/**
 * The part of a claim that others cannot have. A stage's worker holds only GPUs and memory, because otherwise the idle
 * workers of one stage would keep the next stage from starting. Its pipeline's budget limits how many are busy at once.
 */
function heldBy(holder: Holder, needs: Resources, loans = 0): Resources {
  return holder === "stage" || loans > 0 ? { ...needs, CPU: 0 } : needs;
}
