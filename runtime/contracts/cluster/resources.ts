import type { ResourceOptions } from "../options/types";

/** Amounts that must fit on one node, such as `{CPU: 2, GPU: 1, memory: bytes}`. One that is missing counts as 0. */
export type Resources = Readonly<Record<string, number>>;

export const GIB = 2 ** 30;
/** Sums of fractions of a CPU are not exact. */
export const SLACK = 1e-9;

export function resourcesOf({ cpus = 0, gpus = 0, memoryGb = 0 }: ResourceOptions): Resources {
  return withoutZeros({ CPU: cpus, GPU: gpus, memory: Math.round(memoryGb * GIB) });
}

export function withoutZeros(bundle: Resources): Resources {
  return Object.fromEntries(Object.entries(bundle).filter(([, amount]) => amount !== 0));
}

export function isEmpty(bundle: Resources): boolean {
  return Object.values(bundle).every((amount) => amount === 0);
}

export function mapAmounts(bundle: Resources, change: (amount: number, name: string) => number): Resources {
  return Object.fromEntries(Object.entries(bundle).map(([name, amount]) => [name, change(amount, name)]));
}

export function amountOf(bundle: Resources, name: string): number {
  return Object.hasOwn(bundle, name) ? (bundle[name] as number) : 0;
}

export function sumOf(bundles: Iterable<Resources>): Resources {
  const sums = new Map<string, number>();
  for (const bundle of bundles) {
    for (const [name, amount] of Object.entries(bundle)) sums.set(name, (sums.get(name) ?? 0) + amount);
  }
  return Object.fromEntries(sums);
}

/** It has the keys of `room` alone. */
export function minus(room: Resources, taken: Resources): Resources {
  return mapAmounts(room, (amount, name) => amount - amountOf(taken, name));
}

export function fits(needs: Resources, room: Resources): boolean {
  return Object.entries(needs).every(([name, amount]) => amount === 0 || amount <= amountOf(room, name) + SLACK);
}

/** Smaller ones first: by CPUs, then GPUs, then memory. */
export function compareResources(a: Resources, b: Resources): number {
  return ["CPU", "GPU", "memory"].reduce((order, name) => order || amountOf(a, name) - amountOf(b, name), 0);
}
