import assert from "node:assert/strict";
import { appendFileSync, createReadStream } from "node:fs";
import type * as Data from "troupe/data";
import { fromPackage, type Project } from "../support/project";
import { launchRayCase, pythonCase, ray } from "./peers";
import { benchProject, type Case, type Contender, onTroupe, pidsOf, plain, timeAndMemory, timeMs } from "./row";

export const { Batcher, ShufflingBatcher }: typeof Data = fromPackage("troupe/data");

const BATCHER_ROWS = 5_000_000;
const BLOCK_ROWS = 10_000;
const MILLION = 1_000_000;

let blocks: Record<"a" | "b" | "c" | "d", Float64Array>[] | undefined;

export async function batcherMs(batcher: Data.BatcherInterface<any>, total: number) {
  const column = () => new Float64Array(BLOCK_ROWS).fill(1);
  const all = (blocks ??= Array.from({ length: BATCHER_ROWS / BLOCK_ROWS }, () => ({
    a: column(),
    b: column(),
    c: column(),
    d: column(),
  })));
  let rows = 0;
  const take = ({ a, d } = batcher.nextBatch()) => (rows += a.length * d[0]);
  const elapsedMs = await timeMs(async () => {
    for (let index = 0; index < total / BLOCK_ROWS; index++)
      for (batcher.add(all[index % all.length]); batcher.hasBatch();) take();
    for (batcher.doneAdding(); batcher.hasAny();) take();
  });
  assert.equal(rows, total);
  return elapsedMs;
}

function batching(id: string, title: string, target: number, batchSize: number, shuffleBufferMinSize?: number): Case {
  const create = () =>
    shuffleBufferMinSize ? new ShufflingBatcher({ batchSize, shuffleBufferMinSize }) : new Batcher({ batchSize });
  return {
    rows: [{ id, title, unit: "/s" }],
    troupe: plain(async () => (1000 * BATCHER_ROWS) / (await batcherMs(create(), BATCHER_ROWS))),
    peers: [ray([target], pythonCase("batcher", String(batchSize), String(shuffleBufferMinSize ?? "")))],
  };
}

export function writeOrders(project: Project, rows: number) {
  project.write({ "orders.csv": "id,name,city,price,quantity,active\n" });
  for (let start = 0; start < rows; start += BLOCK_ROWS) {
    const line = (_: unknown, offset: number, id = start + offset) =>
      `${id},user${id % 9973},${["Oslo", "Lima", "Kyiv", "Pune"][id % 4]},${((id % 10_007) / 100).toFixed(2)},${id % 17},${id % 2 === 0}\n`;
    appendFileSync(project.path("orders.csv"), Array.from({ length: BLOCK_ROWS }, line).join(""));
  }
  return project;
}

async function checkOutput(project: Project, rows: number) {
  let lines = 0;
  for await (const chunk of createReadStream(project.path("out.jsonl")))
    for (let at = -1; (at = chunk.indexOf(10, at + 1)) >= 0;) lines++;
  assert.equal(lines, rows);
}

/** Runs `troupe data` with nothing running, and gives its time and the most memory that it and all its processes held. */
export async function coldRun(project: Project, rows: number) {
  const run = () =>
    project.json("data", project.path("orders.csv"), "--map", "work.ts:withTotals", "--out", "out.jsonl");
  const figures = await timeAndMemory(run, () => pidsOf(project));
  await project.cli("stop");
  await checkOutput(project, rows);
  return figures;
}

/** A contender that has a project with the input in it. */
function withOrders(prepare: (project: Project) => Omit<Contender, typeof Symbol.asyncDispose> & Partial<Contender>) {
  return async (): Promise<Contender> => {
    const project = writeOrders(benchProject(), MILLION);
    const contender = prepare(project);
    const end = async () => {
      await contender[Symbol.asyncDispose]?.();
      await project[Symbol.asyncDispose]();
    };
    return { sample: contender.sample, [Symbol.asyncDispose]: end };
  };
}

const rayOn = (project: Project) => launchRayCase("csv", project.path("orders.csv"), String(MILLION));

const warmRay = withOrders((project) => {
  const driver = rayOn(project);
  return { ...driver, sample: driver.ask };
});

export const DATA_CASES: Case[] = [
  batching("batcher", "Batcher: 5M rows × 4 float64, batch 256", 20, 256),
  batching("shuffle", "ShufflingBatcher: buffer 100k, batch 256", 2.5, 256, 100_000),
  batching("shuffle-32", "The same with batch 32", 7, 32, 100_000),
  {
    rows: [{ id: "csv-warm", title: "1M-row CSV → map → JSON Lines, warm", unit: "ms" }],
    troupe: onTroupe(async (troupe, project) => {
      const dataset = troupe.data
        .read(writeOrders(project, MILLION).path("orders.csv"))
        .mapBatches("work.ts:withTotals");
      return async () => {
        const elapsedMs = await timeMs(() => dataset.write(project.path("out.jsonl"), { showProgress: false }));
        await checkOutput(project, MILLION);
        return elapsedMs;
      };
    }),
    peers: [ray([1], warmRay)],
  },
  {
    rows: [
      { id: "csv", title: "The same with nothing running", unit: "ms" },
      { id: "csv-memory", title: "Its peak memory", unit: "MiB" },
    ],
    troupe: withOrders((project) => ({ sample: () => coldRun(project, MILLION) })),
    peers: [
      ray(
        [5, 5],
        withOrders((project) => ({
          async sample() {
            await using driver = rayOn(project);
            return await timeAndMemory(driver.ask, driver.pids);
          },
        })),
      ),
    ],
  },
];
