// In this folder: troupe run main.ts
// Or with no program: troupe job run train.ts:train --each cases.csv, and then: troupe job table job-1 --sort loss
// Troupe: Open Dashboard shows the curves. Click the failed case in the Troupe view, and choose Debug This Failure.
import { asCompleted, connect } from "troupe";
import { type Settings, train } from "./train";

await using troupe = await connect();
const cases = await troupe.data.read<Settings>("cases.csv").take(100);
const jobs = await troupe.executor("local", { timeoutMin: 5 }).mapArray(train, cases);

for await (const job of asCompleted(jobs)) {
  const report = await job.report();
  if (!report) continue;
  console.log(`${job.jobId} failed with "${report.error.message}". Its variables were:`);
  for (const { name, value } of report.frames[0]?.locals ?? [])
    console.log(`  ${name} = ${value.replace(/\s+/g, " ").slice(0, 80)}`);
}

const { array } = await jobs[0]!.getInfo();
const rows = await troupe.jobs.table(array!.id, { filter: "state = done", sort: "loss" });
console.log(`The best of ${rows.length} is`, rows[0]);
