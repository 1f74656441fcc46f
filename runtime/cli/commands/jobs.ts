import type { Command } from "commander";
import type { Job } from "../../sdk";
import { stateOfAll } from "../../views/jobs";
import { positiveInteger } from "../arguments";
import type { Context } from "../context";
import { throwWithFlagNames } from "../jobs/flag-names";
import { DETACH, follow, printIds } from "../jobs/follow";
import { printReport } from "../jobs/job-report";
import { noteWarnings, printOutcomes, printResults } from "../jobs/job-results";
import { jobTable, memberTable } from "../jobs/job-tables";
import { retryJob } from "../jobs/retry-job";
import { addRunJobCommand } from "../jobs/run-job";

const FROZEN = ["--frozen", "on the code as it was submitted, not as it is now"] as const;

export function addJobCommands(program: Command, context: Context): void {
  const job = program.command("job").description("jobs: functions that run once, in a process of their own");
  const byId = (name: string, description: string): Command =>
    job.command(name).description(description).argument("<id>", "a job or an array");

  addRunJobCommand(job, context);

  job
    .command("list")
    .description("list the jobs, oldest first; or an array's members, or a job's attempts and steps")
    .argument("[id]")
    .action(async (id: string | undefined) => {
      const { client, output } = context;
      const jobs = await client.control.request("jobs.list", { id });
      if (output.isJson) return output.result(jobs, "");
      const table = id === undefined ? jobTable(jobs) : memberTable(jobs, await context.troupe.jobs.list());
      output.result(jobs, table || "There are no jobs.");
    });

  byId("result", "wait, and print the result")
    .option("--all", "list each job with its result or its error, even if some have failed")
    .action(async (id: string, { all }: { all?: boolean }) => {
      const jobs = await context.troupe.jobs.getArray(id);
      const isArray = jobs[0]?.jobId !== id;
      await noteWarnings(context.output, jobs);
      if (all) await printOutcomes(context.output, jobs);
      else await printResults(context.output, jobs, isArray);
    });

  byId("report", "print why it failed: the error, frames, arguments and local variables")
    .option("--attempt <number>", "of this earlier attempt", positiveInteger)
    .action((id: string, { attempt }: { attempt?: number }) => printReport(context, id, attempt));

  byId("cancel", "stop it, and all that it started").action(async (id: string) => {
    const jobs = await context.client.control.request("jobs.cancel", { id });
    const state = jobs.some((each) => each.state === "CANCELLED") ? "CANCELLED" : stateOfAll(jobs);
    context.output.result({ id, state }, `${id} is ${state}.`);
  });

  byId("retry", "give the jobs that failed or were cancelled a new attempt, under the same ids")
    .option(...FROZEN)
    .option(...DETACH)
    .action((id: string, flags: Record<string, boolean | undefined>) => retryJob(context, id, flags));

  byId("rerun", "run it again as a new job, with the same arguments and environment")
    .option("--failed", "only the jobs that failed or were cancelled")
    .option(...FROZEN)
    .option(...DETACH)
    .action(async (id: string, { failed, frozen, detach }: Record<string, boolean | undefined>) => {
      const code = frozen ? "frozen" : "current";
      const jobs = await context.troupe.jobs.rerun(id, { failed, code }).catch(throwWithFlagNames);
      if (detach) printIds(context.output, jobs, (jobs[0] as Job).tracker.info.array !== null);
      else await follow(context, jobs);
    });

  byId("delete", "remove one that has ended, with its results and logs").action(async (id: string) => {
    await context.troupe.jobs.delete(id);
    context.output.result({ id }, `Deleted ${id}.`);
  });
}
