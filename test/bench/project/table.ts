export type Table = Record<"price" | "quantity", Float64Array>;

/** Reads a little of the table, and says how much memory this process has had at most. */
export function total(table: Table, row: number) {
  const peakMib = process.resourceUsage().maxRSS / 1024;
  return { total: table.price[row]! * table.quantity[row]!, pid: process.pid, peakMib };
}
