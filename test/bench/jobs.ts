import assert from "node:assert/strict";
import { closeSync, fdatasyncSync, openSync, readFileSync, writeSync } from "node:fs";
import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { range } from "../support/rows";
import { submitit } from "./peers";
import { afresh, type Case, onTroupe, plain, timeMs } from "./row";

const oneJob = (captureLocals: boolean) =>
  onTroupe(async (troupe) => async () => {
    await sleep(400);
    return timeMs(async () =>
      assert.equal(await (await troupe.executor("local", { captureLocals }).submit("work.ts:echo", 7)).result(), 7),
    );
  });

/** The bytes that the runtime writes for twenty small jobs, while it keeps this many others. Linux only. */
const bytesWrittenWith = (kept: number) =>
  afresh(async (project) => {
    const troupe = await project.connect();
    const blocker = await troupe.executor("local", { cpus: availableParallelism() }).submit("work.ts:forever");
    const [first] = await troupe.executor().mapArray("work.ts:echo", range(0, kept));
    await troupe.jobs.cancel(first!.jobId.replace(/_0$/, ""));
    await blocker.cancel();
    const written = async () => {
      // Changes to jobs are saved a second late.
      await sleep(1500);
      return Number(/^wchar: (\d+)/m.exec(readFileSync(`/proc/${project.runtime.pid}/io`, "utf8"))![1]);
    };
    // The runtime tidies up five seconds after its start.
    await sleep(5000);
    const before = await written();
    for (const n of range(0, 20)) assert.equal(await (await troupe.executor().submit("work.ts:echo", n)).result(), n);
    return (await written()) - before;
  });

const STEPS = 3000;

/** Appends and syncs as many bytes as a step's record has, to a file on the same disk. */
const bareAppends = () =>
  afresh(async (project) => {
    const descriptor = openSync(project.path("bare.log"), "a");
    const record = Buffer.alloc(130, "c");
    const elapsedMs = await timeMs(async () => {
      for (let index = 0; index < STEPS; index++) {
        writeSync(descriptor, record);
        fdatasyncSync(descriptor);
      }
    });
    closeSync(descriptor);
    return (1000 * STEPS) / elapsedMs;
  });

export const JOB_CASES: Case[] = [
  {
    rows: [{ id: "job", title: "One local job, submit → result", unit: "ms" }],
    troupe: oneJob(true),
    peers: [submitit(6)],
  },
  { rows: [{ id: "job-plain", title: "The same with captureLocals off", unit: "ms" }], troupe: oneJob(false) },
  {
    rows: [{ id: "steps", title: "Recorded steps in one job, one after another", unit: "/s" }],
    troupe: onTroupe(
      async (troupe) => async () => (await troupe.executor().submit<number>("steps.ts:recordSteps", STEPS)).result(),
    ),
    peers: [{ name: "a bare synced append", start: plain(bareAppends), targets: [0.5] }],
  },
  {
    rows: [
      { id: "jobs-kept", title: "Bytes written for a job with 10,000 kept, against 1,000", unit: "×", limit: 1.5 },
    ],
    troupe: plain(async () => (await bytesWrittenWith(10_000)) / (await bytesWrittenWith(1000))),
    isSingle: true,
  },
];
