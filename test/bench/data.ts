import assert from "node:assert/strict";
import { appendFileSync, createReadStream } from "node:fs";
import { Batcher, type BatcherInterface, ShufflingBatcher } from "troupe/data";
import type { Project } from "../support/project";
import { benchProject, type Contender, memoryMib, onTroupe, type Row, timeMs } from "./row";

const [BATCHER_ROWS, BLOCK_ROWS] = [5_000_000, 10_000];
const MILLION = 1_000_000;

function batcherRate(create: () => BatcherInterface<Record<"a" | "b" | "c" | "d", Float64Array>>) {
  return async (): Promise<Contender> => {
    const blocks = Array.from({ length: BATCHER_ROWS / BLOCK_ROWS }, () => {
      const column = () => new Float64Array(BLOCK_ROWS).fill(1);
      return { a: column(), b: column(), c: column(), d: column() };
    });
    const sample = async () => {
      const batcher = create();
      let rows = 0;
      const take = ({ a, d } = batcher.nextBatch()) => (rows += a.length * d[0]!);
      const elapsedMs = await timeMs(async () => {
        for (const block of blocks) for (batcher.add(block); batcher.hasBatch();) take();
        for (batcher.doneAdding(); batcher.hasAny();) take();
      });
      assert.equal(rows, BATCHER_ROWS);
      return (1000 * rows) / elapsedMs;
    };
    return { sample, [Symbol.asyncDispose]: async () => {} };
  };
}

function writeOrders(project: Project, rows: number) {
  project.write({ "orders.csv": "id,name,city,price,quantity,active\n" });
  for (let start = 0; start < rows; start += BLOCK_ROWS) {
    const line = (_: unknown, offset: number, id = start + offset) =>
      `${id},user${id % 9973},${["Oslo", "Lima", "Kyiv", "Pune"][id % 4]},${((id % 10_007) / 100).toFixed(2)},${id % 17},${id % 2 === 0}\n`;
    appendFileSync(project.path("orders.csv"), Array.from({ length: BLOCK_ROWS }, line).join(""));
  }
}

async function checkOutput(project: Project, rows: number) {
  let lines = 0;
  for await (const chunk of createReadStream(project.path("out.jsonl")))
    for (let at = -1; (at = chunk.indexOf(10, at + 1)) >= 0;) lines++;
  assert.equal(lines, rows);
}

/** Runs `troupe data` with nothing running, and gives its time or the most memory that it and all its processes held. */
function coldRun(rows: number, measure: "ms" | "MiB") {
  return async (): Promise<Contender> => {
    const project = benchProject();
    writeOrders(project, rows);
    const sample = async () => {
      await project.cli("stop");
      let peakMib = 0;
      const watch = () => (peakMib = Math.max(peakMib, memoryMib(project)));
      const timer = measure === "MiB" ? setInterval(watch, 200) : undefined;
      const elapsedMs = await timeMs(() =>
        project.json("data", project.path("orders.csv"), "--map", "work.ts:withTotals", "--out", "out.jsonl"),
      );
      clearInterval(timer);
      await checkOutput(project, rows);
      return measure === "ms" ? elapsedMs : peakMib;
    };
    return { sample, [Symbol.asyncDispose]: () => project[Symbol.asyncDispose]() };
  };
}

const shuffling = (batchSize: number) =>
  batcherRate(() => new ShufflingBatcher({ batchSize, shuffleBufferMinSize: 100_000 }));

export const DATA_ROWS: Row[] = [
  {
    id: "batcher",
    title: "Batcher: 5M rows × 4 float64, batch 256",
    unit: "/s",
    troupe: batcherRate(() => new Batcher({ batchSize: 256 })),
  },
  { id: "shuffle", title: "ShufflingBatcher: buffer 100k, batch 256", unit: "/s", troupe: shuffling(256) },
  { id: "shuffle-32", title: "The same with batch 32", unit: "/s", troupe: shuffling(32) },
  {
    id: "csv-warm",
    title: "1M-row CSV → map → JSON Lines, warm",
    unit: "ms",
    troupe: onTroupe(async (troupe, project) => {
      writeOrders(project, MILLION);
      const dataset = troupe.data.read(project.path("orders.csv")).mapBatches("work.ts:withTotals");
      return async () => {
        const elapsedMs = await timeMs(() => dataset.write(project.path("out.jsonl"), { showProgress: false }));
        await checkOutput(project, MILLION);
        return elapsedMs;
      };
    }),
  },
  { id: "csv", title: "The same with nothing running", unit: "ms", troupe: coldRun(MILLION, "ms") },
  { id: "csv-memory", title: "Its peak memory", unit: "MiB", troupe: coldRun(MILLION, "MiB") },
  { id: "csv-10", title: "The same with 10M rows", unit: "ms", troupe: coldRun(10 * MILLION, "ms") },
  { id: "csv-10-memory", title: "Its peak memory", unit: "MiB", troupe: coldRun(10 * MILLION, "MiB") },
];
