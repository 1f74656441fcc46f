import { ChangeNotifier } from "../../base/change-notifier";
import { amountOf, fits, minus, type Resources, sumOf } from "../../contracts/cluster/resources";

/** A stage's worker holds no CPU of its own: its pipeline's budget says how many of those may be busy at once. */
export type Holder = "job" | "actor" | "stage";

/** Resources that something has for itself until it releases them. */
export interface Claim {
  readonly holder: Holder;
  readonly needs: Resources;
  /** The variables that tell its process which GPUs are its own. */
  readonly env: Readonly<Record<string, string>>;
  /** While this is above 0, its CPUs are lent to others. */
  loans: number;
  release(): void;
}

/** What one machine or allocation has, and who holds it. */
export class NodeResources {
  readonly changes = new ChangeNotifier();
  readonly claims = new Set<Claim>();
  #freeGpus: string[];

  /** `gpuIds` are the devices' names, where they are not simply numbered from 0. */
  constructor(
    readonly total: Resources,
    gpuIds: readonly string[] = [],
  ) {
    this.#freeGpus = Array.from({ length: amountOf(total, "GPU") }, (_, index) => gpuIds[index] ?? String(index));
  }

  /** What all claims, or those of one kind, have asked for. */
  used(by?: Holder): Resources {
    return sumOf([...this.claims].flatMap(({ holder, needs }) => (holder === (by ?? holder) ? [needs] : [])));
  }

  get free(): Resources {
    return minus(this.total, sumOf([...this.claims].map((claim) => heldBy(claim.holder, claim.needs, claim.loans))));
  }

  hasRoomFor(holder: Holder, needs: Resources): boolean {
    return fits(needs, this.total) && fits(heldBy(holder, needs), this.free);
  }

  /** There must be room for it. */
  take(holder: Holder, needs: Resources): Claim {
    const gpus = this.#freeGpus.splice(0, amountOf(needs, "GPU"));
    const claim: Claim = {
      holder,
      needs,
      loans: 0,
      env: gpus.length > 0 ? { CUDA_VISIBLE_DEVICES: gpus.join() } : {},
      release: () => {
        if (!this.claims.delete(claim)) return;
        this.#freeGpus = [...gpus, ...this.#freeGpus];
        this.changes.notify();
      },
    };
    this.claims.add(claim);
    return claim;
  }
}

function heldBy(holder: Holder, needs: Resources, loans = 0): Resources {
  return holder === "stage" || loans > 0 ? { ...needs, CPU: 0 } : needs;
}
