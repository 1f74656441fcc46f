// Makes 20 pool calls that need one 50 MB table, with `put` or by value. It is a program of its own so that its peak
// memory is that of these calls. It prints their time, and the memory that the caller and the largest worker gained.
import assert from "node:assert/strict";
import { availableParallelism } from "node:os";
import { connect } from "troupe";
import { type Table, total } from "./table";

const CALLS = 20;
const ROWS = 50_000_000 / 16;

function tableOf(rows: number): Table {
  const price = new Float64Array(rows);
  for (let row = 0; row < rows; row++) price[row] = row;
  return { price, quantity: new Float64Array(rows).fill(2) };
}

const troupe = await connect();
const remoteTotal = troupe.remote(total);
const callAll = (table: any) => Promise.all(Array.from({ length: CALLS }, (_, row) => remoteTotal(table, row)));

const idleMib = new Map<number, number>();
while (idleMib.size < Math.min(CALLS, availableParallelism())) {
  for (const { pid, peakMib } of await callAll(tableOf(CALLS))) idleMib.set(pid, peakMib);
}

const table = tableOf(ROWS);
const ownMib = process.memoryUsage.rss() / 1024 ** 2;
const startedMs = performance.now();
const replies = await callAll(process.argv[2] === "put" ? await troupe.put(table) : table);
const elapsedMs = performance.now() - startedMs;
replies.forEach((reply, row) => assert.equal(reply.total, 2 * row));

const callerMib = process.resourceUsage().maxRSS / 1024 - ownMib;
const workerMib = Math.max(...replies.map(({ pid, peakMib }) => peakMib - idleMib.get(pid)!));
console.log(JSON.stringify([elapsedMs, callerMib, workerMib]));
await troupe.close();
