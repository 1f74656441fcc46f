import {
  amountOf,
  compareResources,
  fits,
  mapAmounts,
  minus,
  type Resources,
  withoutZeros,
} from "../../contracts/cluster/resources";
import { NodeResources } from "./node-resources";

// The policy for a cluster's size, as pure functions. `Allocations` gathers the input and carries out the plan.

export interface PlanInput {
  /** The allocations that are running or pending. */
  readonly allocations: readonly ExistingAllocation[];
  /** What one worker needs, for each stage of each running pipeline. */
  readonly stageNeeds: readonly Resources[];
  /** What each worker needs that is waiting for a node. */
  readonly waiting: readonly Resources[];
  /** Everything that requesters ask for, including what is already running. */
  readonly demand: readonly Resources[];
  /** The sizes of allocation that may be launched. Without a list, each allocation is sized for one worker. */
  readonly shapes: readonly Resources[] | undefined;
  /** The most allocations that may exist at once. */
  readonly max: number;
}

export interface ExistingAllocation {
  readonly id: string;
  readonly shape: Resources;
  /** What is left for further workers. */
  readonly free: Resources;
  /** Whether the allocation has no worker. */
  readonly isEmpty: boolean;
}

export interface AllocationPlan {
  /** The shape of each allocation to ask the engine for. */
  readonly launch: Resources[];
  /** The ids of the allocations that have no worker and that no request needs. */
  readonly spare: string[];
}

/** An existing or planned allocation, as the bin packing sees it. */
interface Bin {
  /** Absent for an allocation that has yet to be launched. */
  readonly id?: string;
  readonly shape: Resources;
  readonly free: Resources;
  /** What the current round of packing has left. */
  remaining: Resources;
  isNeeded: boolean;
}

/**
 * Decides which allocations to launch and which are spare, by first-fit bin packing. The three lists describe the same
 * workers in different ways, so they do not add up: each list is packed into the bins afresh, and whatever does not
 * fit opens a new bin, up to `max`.
 */
export function planAllocations({ allocations, stageNeeds, waiting, demand, shapes, max }: PlanInput): AllocationPlan {
  // Allocations in use are filled first, so that the empty ones are left over.
  const bins = allocations
    .toSorted((a, b) => Number(a.isEmpty) - Number(b.isEmpty))
    .map(({ id, shape, free, isEmpty }): Bin => ({ id, shape, free, remaining: shape, isNeeded: !isEmpty }));

  function openBin(needs: Resources): Bin | undefined {
    const shape = bins.length < max ? shapeFor(needs, shapes) : undefined;
    if (!shape) return undefined;
    const bin = { shape, free: shape, remaining: shape, isNeeded: true };
    bins.push(bin);
    return bin;
  }

  function pack(items: readonly Resources[], capacity: "shape" | "free"): void {
    for (const bin of bins) bin.remaining = bin[capacity];
    for (const needs of items) {
      const bin = bins.find(({ remaining }) => fits(needs, remaining)) ?? openBin(needs);
      if (!bin) continue;
      bin.remaining = minus(bin.remaining, needs);
      bin.isNeeded = true;
    }
  }

  // Stages go first, so that the shapes which they need are launched before `max` is reached.
  pack(largestFirst(stageNeeds), "shape");
  pack(waiting, "free");
  pack(largestFirst(demand), "shape");
  return {
    launch: bins.filter(({ id }) => id === undefined).map(({ shape }) => shape),
    spare: bins.filter(({ isNeeded }) => !isNeeded).flatMap(({ id }) => id ?? []),
  };
}

/**
 * The smallest of `shapes` that holds `needs`, with as few GPUs as possible. Without a list of shapes, the result is
 * `needs` in whole amounts and with at least one CPU.
 */
export function shapeFor(needs: Resources, shapes: readonly Resources[] | undefined): Resources | undefined {
  if (!shapes) return mapAmounts({ ...withoutZeros(needs), CPU: Math.max(1, amountOf(needs, "CPU")) }, Math.ceil);
  const largeEnough = shapes.filter((shape) => fits(needs, shape));
  return largeEnough.sort(byGpusThenSize)[0];
}

/** Whether one worker of each stage can run at the same time on nodes of these sizes. */
export function canHoldStages(nodeSizes: readonly Resources[], stageNeeds: readonly Resources[]): boolean {
  const nodes = nodeSizes.map((total) => new NodeResources(total));
  for (const needs of largestFirst(stageNeeds)) {
    const node = nodes.find((candidate) => candidate.hasRoomFor("stage", needs));
    if (!node) return false;
    node.take("stage", needs);
  }
  return true;
}

function largestFirst(items: readonly Resources[]): Resources[] {
  return items.toSorted((a, b) => byGpusThenSize(b, a));
}

function byGpusThenSize(a: Resources, b: Resources): number {
  return amountOf(a, "GPU") - amountOf(b, "GPU") || compareResources(a, b);
}
