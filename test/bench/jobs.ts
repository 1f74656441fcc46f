import assert from "node:assert/strict";
import { onTroupe, type Row, timeMs } from "./row";

const oneJob = (captureLocals: boolean) =>
  onTroupe(
    async (troupe) => () =>
      timeMs(async () =>
        assert.equal(await (await troupe.executor("local", { captureLocals }).submit("work.ts:echo", 7)).result(), 7),
      ),
  );

export const JOB_ROWS: Row[] = [
  { id: "job", title: "One local job, submit → result", unit: "ms", troupe: oneJob(true) },
  { id: "job-plain", title: "The same with captureLocals off", unit: "ms", troupe: oneJob(false) },
];
