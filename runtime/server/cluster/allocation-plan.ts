import {
  compareResources,
  fits,
  mapAmounts,
  minus,
  type Resources,
  withoutZeros,
} from "../../contracts/cluster/resources";
import { NodeResources } from "./node-resources";

export interface Present {
  readonly id: string;
  readonly shape: Resources;
  /** What a further worker could have of it. */
  readonly free: Resources;
  readonly isEmpty: boolean;
}

export interface Situation {
  /** Those that are pending count too. */
  readonly allocations: readonly Present[];
  /** One worker of each stage of each pipeline. Their kinds of allocation come first, so that none is crowded out. */
  readonly essentials: readonly Resources[];
  /** What the workers need that have no place yet. */
  readonly waiting: readonly Resources[];
  /** All that requesters ask for, which includes what is running. */
  readonly demand: readonly Resources[];
  /** Without any, an allocation is as large as the bundle that it is for. */
  readonly shapes: readonly Resources[] | undefined;
  readonly max: number;
}

export interface AllocationPlan {
  readonly launch: Resources[];
  /** The ids of those that are empty, and that nothing has asked for. */
  readonly spare: string[];
}

/** Packs those who wait into what is free, and the demand into all that there is. What does not fit gets a new allocation. */
export function planAllocations({ allocations, essentials, waiting, demand, shapes, max }: Situation): AllocationPlan {
  // Those in use come first, so that the empty ones are the ones left over.
  const bins = allocations
    .toSorted((a, b) => Number(a.isEmpty) - Number(b.isEmpty))
    .map(({ id, shape, free, isEmpty }) => ({ id, shape, free, room: shape, isNeeded: !isEmpty }));
  const pack = (bundles: readonly Resources[]): void => {
    for (const bundle of bundles) {
      let bin = bins.find(({ room }) => fits(bundle, room));
      const shape = bin || bins.length >= max ? undefined : shapeFor(bundle, shapes);
      if (shape) bins.push((bin = { id: "", shape, free: shape, room: shape, isNeeded: true }));
      if (bin) Object.assign(bin, { room: minus(bin.room, bundle), isNeeded: true });
    }
  };
  pack(largestFirst(essentials));
  for (const bin of bins) bin.room = bin.free;
  pack(waiting);
  for (const bin of bins) bin.room = bin.shape;
  pack(largestFirst(demand));
  return {
    launch: bins.filter(({ id }) => id === "").map(({ shape }) => shape),
    spare: bins.filter(({ isNeeded }) => !isNeeded).map(({ id }) => id),
  };
}

/** The smallest shape that holds the bundle. One with a GPU is the last resort of a bundle that needs none. */
export function shapeFor(bundle: Resources, shapes: readonly Resources[] | undefined): Resources | undefined {
  if (!shapes) return mapAmounts({ ...withoutZeros(bundle), CPU: Math.max(1, bundle.CPU ?? 0) }, Math.ceil);
  return shapes
    .filter((shape) => fits(bundle, shape))
    .sort((a, b) => (a.GPU ?? 0) - (b.GPU ?? 0) || compareResources(a, b))[0];
}

/** Whether one worker of each stage can run at the same time on hosts of these sizes. */
export function canHoldStages(hosts: readonly Resources[], stages: readonly Resources[]): boolean {
  const ledgers = hosts.map((total) => new NodeResources(total));
  return largestFirst(stages).every((needs) =>
    ledgers.find((nodeResources) => nodeResources.hasRoomFor("stage", needs))?.take("stage", needs),
  );
}

function largestFirst(bundles: readonly Resources[]): Resources[] {
  return bundles.toSorted((a, b) => (b.GPU ?? 0) - (a.GPU ?? 0) || compareResources(b, a));
}
