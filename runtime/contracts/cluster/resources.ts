import type { ResourceOptions } from "../options/types";

/** Amounts that must fit on one node, such as `{CPU: 2, GPU: 1, memory: bytes}`. A missing amount counts as 0. */
export type Resources = Readonly<Record<string, number>>;

export const GIB = 2 ** 30;
/** The tolerance for comparing amounts, since sums of fractions of a CPU are not exact. */
export const SLACK = 1e-9;

export function resourcesOf({ cpus = 0, gpus = 0, memoryGb = 0 }: ResourceOptions): Resources {
  return withoutZeros({ CPU: cpus, GPU: gpus, memory: Math.round(memoryGb * GIB) });
}

export function withoutZeros(resources: Resources): Resources {
  return Object.fromEntries(Object.entries(resources).filter(([, amount]) => amount !== 0));
}

export function isEmpty(resources: Resources): boolean {
  return Object.values(resources).every((amount) => amount === 0);
}

export function mapAmounts(resources: Resources, change: (amount: number, name: string) => number): Resources {
  return Object.fromEntries(Object.entries(resources).map(([name, amount]) => [name, change(amount, name)]));
}

export function amountOf(resources: Resources, name: string): number {
  return Object.hasOwn(resources, name) ? (resources[name] as number) : 0;
}

export function sumOf(list: Iterable<Resources>): Resources {
  const sums = new Map<string, number>();
  for (const resources of list) {
    for (const [name, amount] of Object.entries(resources)) sums.set(name, (sums.get(name) ?? 0) + amount);
  }
  return Object.fromEntries(sums);
}

/** What is left of `available`. The result has only the keys of `available`, and an amount may be negative. */
export function minus(available: Resources, taken: Resources): Resources {
  return mapAmounts(available, (amount, name) => amount - amountOf(taken, name));
}

export function fits(needs: Resources, available: Resources): boolean {
  return Object.entries(needs).every(([name, amount]) => amount === 0 || amount <= amountOf(available, name) + SLACK);
}

/** Sorts the smaller first: by CPUs, then GPUs, then memory. */
export function compareResources(a: Resources, b: Resources): number {
  const difference = (name: string): number => amountOf(a, name) - amountOf(b, name);
  return difference("CPU") || difference("GPU") || difference("memory");
}
