import { formatBytes } from "../base/byte-sizes";
import { count } from "../base/words";
import type { SharedValuesInfo } from "../contracts/values/status";

export function ownerLabel({ owner, pid }: SharedValuesInfo): string {
  return pid === null ? owner : `${owner} (process ${pid})`;
}

/** "3 values, 48.0 MiB". */
export function valuesNote(owners: readonly SharedValuesInfo[]): string {
  const total = (key: "count" | "bytes"): number => owners.reduce((sum, each) => sum + each[key], 0);
  return `${count(total("count"), "value")}, ${formatBytes(total("bytes"))}`;
}
