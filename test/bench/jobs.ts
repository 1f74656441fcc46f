import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { submitit } from "./peers";
import { type Case, onTroupe, timeMs } from "./row";

const oneJob = (captureLocals: boolean) =>
  onTroupe(async (troupe) => async () => {
    await sleep(400);
    return timeMs(async () =>
      assert.equal(await (await troupe.executor("local", { captureLocals }).submit("work.ts:echo", 7)).result(), 7),
    );
  });

export const JOB_CASES: Case[] = [
  {
    rows: [{ id: "job", title: "One local job, submit → result", unit: "ms" }],
    troupe: oneJob(true),
    peers: [submitit(6)],
  },
  { rows: [{ id: "job-plain", title: "The same with captureLocals off", unit: "ms" }], troupe: oneJob(false) },
];
