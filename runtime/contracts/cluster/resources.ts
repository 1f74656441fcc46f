import type { ResourceOptions } from "../options/types";

/** Amounts that must fit on one node, such as `{CPU: 2, GPU: 1, memory: bytes}`. One that is missing counts as 0. */
export type Bundle = Readonly<Record<string, number>>;

export const GIB = 2 ** 30;
/** Sums of fractions of a CPU are not exact. */
export const SLACK = 1e-9;

export function bundleOf({ cpus = 0, gpus = 0, memoryGb = 0 }: ResourceOptions): Bundle {
  return withoutZeros({ CPU: cpus, GPU: gpus, memory: Math.round(memoryGb * GIB) });
}

export function withoutZeros(bundle: Bundle): Bundle {
  return Object.fromEntries(Object.entries(bundle).filter(([, amount]) => amount !== 0));
}

export function isEmpty(bundle: Bundle): boolean {
  return Object.values(bundle).every((amount) => amount === 0);
}

export function mapAmounts(bundle: Bundle, change: (amount: number, name: string) => number): Bundle {
  return Object.fromEntries(Object.entries(bundle).map(([name, amount]) => [name, change(amount, name)]));
}

export function amountOf(bundle: Bundle, name: string): number {
  return Object.hasOwn(bundle, name) ? (bundle[name] as number) : 0;
}

export function sumOf(bundles: Iterable<Bundle>): Bundle {
  const sums = new Map<string, number>();
  for (const bundle of bundles)
    for (const [name, amount] of Object.entries(bundle)) sums.set(name, (sums.get(name) ?? 0) + amount);
  return Object.fromEntries(sums);
}

/** It has the keys of `room` alone. */
export function minus(room: Bundle, taken: Bundle): Bundle {
  return mapAmounts(room, (amount, name) => amount - amountOf(taken, name));
}

export function fits(needs: Bundle, room: Bundle): boolean {
  return Object.entries(needs).every(([name, amount]) => amount === 0 || amount <= amountOf(room, name) + SLACK);
}

/** Smaller ones first: by CPUs, then GPUs, then memory. */
export function compareBundles(a: Bundle, b: Bundle): number {
  return ["CPU", "GPU", "memory"].reduce((order, name) => order || amountOf(a, name) - amountOf(b, name), 0);
}
