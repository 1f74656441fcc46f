// Ten times the work must take at most twelve times as long, and long use must not cost memory.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Troupe } from "troupe";
import type { Project } from "../support/project";
import { range } from "../support/rows";
import { Batcher, batcherMs, coldRun, ShufflingBatcher, writeOrders } from "./data";
import { afresh, type Case, memoryMib, pidsOf, plain, type Row, timeMs } from "./row";

const LIMIT = 12;

const once = (rows: Row[], sample: () => Promise<number | number[]>): Case => ({
  rows,
  troupe: plain(sample),
  isSingle: true,
});

/** Compares the time for ten times `size` with that for `size`, each in a runtime that has done the smaller one before. */
function tenfold(
  id: string,
  title: string,
  size: number,
  run: (size: number, troupe: Troupe, project: Project) => Promise<number>,
): Case {
  return once([{ id, title, unit: "×", limit: LIMIT }], () =>
    afresh(async (project) => {
      const troupe = await project.connect();
      await run(size, troupe, project);
      const smallMs = await run(size, troupe, project);
      return (await run(10 * size, troupe, project)) / smallMs;
    }),
  );
}

/** The memory that the runtime and its workers gain over `times` rounds, after a tenth as many. */
function gain(
  id: string,
  title: string,
  times: number,
  prepare: (troupe: Troupe, project: Project) => Promise<(round: number) => Promise<unknown>>,
): Case {
  return once([{ id, title, unit: "MiB" }], () =>
    afresh(async (project) => {
      const step = await prepare(await project.connect(), project);
      const after = async (rounds: number[]) => {
        for (const round of rounds) await step(round);
        await sleep(1000);
        return memoryMib(pidsOf(project));
      };
      const before = await after(range(0, times / 10));
      return (await after(range(times / 10, times / 10 + times))) - before;
    }),
  );
}

const wave = async (call: (n: number) => Promise<unknown>, size: number) =>
  assert.deepEqual(await Promise.all(range(0, size).map((n) => call(n))), range(0, size));

let actorCount = 0;

/** The bytes that a durable actor's process writes to set and ring this many alarms. */
async function alarmBytes({ actors }: Troupe, alarms: number): Promise<number> {
  const actor = await actors.spawn("alarms.ts:Reminders", { name: `reminders-${alarms}`, durable: true });
  const before = await actor.writtenBytes!();
  await actor.set!(alarms);
  while ((await actor.rung!()) < alarms) await sleep(100);
  return (await actor.writtenBytes!()) - before;
}

export const GROWTH_CASES: Case[] = [
  once(
    [
      { id: "csv-10", title: "Time for 10M CSV rows, against 1M", unit: "×", limit: LIMIT },
      { id: "csv-10-memory", title: "Peak memory for the same", unit: "×" },
    ],
    async () => {
      const run = (rows: number) => afresh((project) => coldRun(writeOrders(project, rows), rows));
      const small = await run(1e6);
      const large = await run(1e7);
      return large.map((figure, index) => figure / small[index]!);
    },
  ),
  tenfold("batcher-10", "Batching 50M rows, against 5M", 5e6, (rows) =>
    batcherMs(new Batcher({ batchSize: 256 }), rows),
  ),
  tenfold("shuffle-10", "Shuffling 50M rows, against 5M", 5e6, (rows) =>
    batcherMs(new ShufflingBatcher({ batchSize: 256, shuffleBufferMinSize: 100_000 }), rows),
  ),
  tenfold("waves-10", "Waves of 10,000 calls, against 1,000", 1000, async (size, { actors }) => {
    const actor = await actors.spawn("work.ts:Echo");
    await actor.echo!(0);
    return timeMs(async () => {
      for (let round = 0; round < 100; round++) await wave(actor.echo!, size);
    });
  }),
  tenfold("large-10", "An array of 80 MiB, against 8 MiB", 2 ** 20, async (length, { actors }) => {
    const actor = await actors.spawn("work.ts:Echo");
    const array = new Float64Array(length).fill(1);
    await actor.length!(array);
    return timeMs(async () => {
      for (let round = 0; round < 20; round++) assert.equal(await actor.length!(array), length);
    });
  }),
  tenfold("actors-10", "Creating and calling 10,000 named shared actors, against 1,000", 1000, (size, { actors }) =>
    timeMs(() =>
      wave(
        async (n) => (await actors.spawn("work.ts:Echo", { name: `echo-${actorCount++}`, shared: true })).echo!(n),
        size,
      ),
    ),
  ),
  tenfold("jobs-10", "Queueing, listing and cancelling 5,000 jobs, against 500", 500, async (size, troupe) => {
    const blocker = await troupe.executor("local", { cpus: availableParallelism() }).submit("work.ts:forever");
    const elapsedMs = await timeMs(async () => {
      const [first] = await troupe.executor().mapArray("work.ts:echo", range(0, size));
      const id = first!.jobId.replace(/_0$/, "");
      assert.equal((await troupe.jobs.getArray(id)).length, size);
      await troupe.jobs.cancel(id);
    });
    await blocker.cancel();
    return elapsedMs;
  }),
  once([{ id: "alarms-10", title: "Bytes written for 5,000 alarms, against 500", unit: "×", limit: LIMIT }], () =>
    afresh(async (project) => {
      const troupe = await project.connect();
      return (await alarmBytes(troupe, 5000)) / (await alarmBytes(troupe, 500));
    }),
  ),
  gain("calls-memory", "Memory gained over a million calls", 1000, async ({ actors }) => {
    const actor = await actors.spawn("work.ts:Echo");
    return () => wave(actor.echo!, 1000);
  }),
  gain("redeploys-memory", "Memory gained over a thousand redeploys", 1000, async ({ deployments }, project) => {
    const source = project.read("hello.ts");
    return async (version) => {
      project.write({ "hello.ts": source.replace('"hello"', `"${version}"`) });
      const url = await deployments.url(await deployments.deploy("hello.ts:Hello"));
      assert.equal(await (await fetch(url)).text(), String(version));
    };
  }),
  once(
    [{ id: "idle-cpu", title: "CPU of an idle runtime with an actor and a deployment", unit: "%", limit: 0.5 }],
    () =>
      afresh(async (project) => {
        const { actors, deployments } = await project.connect();
        await Promise.all([actors.spawn("work.ts:Echo"), deployments.deploy("hello.ts:Hello")]);
        // By then the bundler has stopped, and V8 has collected the garbage of the start.
        await sleep(40_000);
        const pids = pidsOf(project);
        const busyNs = () =>
          pids.reduce((sum, pid) => sum + parseInt(readFileSync(`/proc/${pid}/schedstat`, "utf8"), 10), 0);
        const before = busyNs();
        await sleep(10_000);
        return (busyNs() - before) / 1e8;
      }),
  ),
];
