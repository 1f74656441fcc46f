import { count } from "./words";

const KIB = 1024;
export const MIB = 1024 * KIB;
const GIB = 1024 * MIB;

/** "340 bytes", "12.5 KiB", "3.1 GiB". */
export function formatBytes(bytes: number): string {
  if (bytes < KIB) return count(bytes, "byte");
  if (bytes < MIB) return `${(bytes / KIB).toFixed(1)} KiB`;
  if (bytes < GIB) return `${(bytes / MIB).toFixed(1)} MiB`;
  return `${(bytes / GIB).toFixed(1)} GiB`;
}
