import { count } from "../base/words";
import { amountOf, GIB, type Resources, withoutZeros } from "../contracts/cluster/resources";

/** "2 CPUs, 1 GPU, 8 GiB". */
export function describeResources(resources: Resources): string {
  const parts = Object.entries(withoutZeros(resources)).map(([name, amount]) => describeAmount(name, amount));
  return parts.join(", ") || "nothing";
}

/** "1 of 4 CPUs", and so on for each resource that there is. */
export function usageNotes(used: Resources, total: Resources): string[] {
  return Object.entries(withoutZeros(total)).map(
    ([name, amount]) => `${shown(name, amountOf(used, name))} of ${describeAmount(name, amount)}`,
  );
}

function describeAmount(name: string, amount: number): string {
  if (name === "CPU" || name === "GPU") return count(shown(name, amount), name);
  return `${shown(name, amount)} ${name === "memory" ? "GiB" : name}`;
}

/** Memory is counted in bytes and shown in GiB. Every amount is rounded to two decimals. */
function shown(name: string, amount: number): number {
  return Math.round(100 * (name === "memory" ? amount / GIB : amount)) / 100;
}
