import type { Command } from "commander";
import { ignore } from "../../protocol/deferred";
import { LogFollower } from "../../sdk/follow-logs";
import type { Job } from "../../sdk/jobs/job";
import { ARGUMENT_HELP, callArguments, TARGET_HELP } from "../arguments";
import type { Context } from "../context";
import { jobTable } from "../tables";

const FOLLOW_MS = 100;

export function addJobCommands(program: Command, context: Context): void {
  const job = program.command("job").description("jobs: functions that run once, in a process of their own");

  job
    .command("run")
    .description("run a function, show its log on standard error, and print its result")
    .argument("<target>", TARGET_HELP)
    .argument("[arg...]", ARGUMENT_HELP)
    .option("--executor <name>", "where to run it", "local")
    .option("--detach", "print the job's id and leave it running")
    .action(async (target: string, texts: string[], options: { executor: "local"; detach?: boolean }) => {
      const { troupe, output } = context;
      const args = callArguments(texts, (text) => output.note(text));
      const submitted = await troupe.executor(options.executor).submit(context.target(target), ...args);
      if (options.detach) return output.result({ id: submitted.jobId }, submitted.jobId);
      if (!output.isJson) output.note(`Submitted ${submitted.jobId}.`);
      await attend(submitted);
      output.value(await submitted.result());
    });

  job
    .command("list")
    .description("list the jobs, oldest first")
    .action(async () => {
      const jobs = await context.troupe.jobs.list();
      context.output.result(jobs, jobTable(jobs) || "There are no jobs.");
    });

  job
    .command("result")
    .description("wait for a job and print its result")
    .argument("<id>")
    .action(async (id: string) => context.output.value(await (await context.troupe.jobs.get(id)).result()));

  job
    .command("cancel")
    .description("stop a job and all that it started")
    .argument("<id>")
    .action(async (id: string) => {
      const found = await context.troupe.jobs.get(id);
      await found.cancel();
      context.output.result({ id, state: found.state }, `${id} is ${found.state}.`);
    });
}

/** Shows the job's log until it has ended. An interrupt cancels it, as it would a program run directly. */
async function attend(job: Job): Promise<void> {
  const follower = new LogFollower();
  follower.include([job.paths.stdout, job.paths.stderr].map((path) => ({ label: "", path })));
  const timer = setInterval(() => process.stderr.write(follower.read()), FOLLOW_MS);
  const cancel = (): void => void job.cancel().catch(ignore);
  process.once("SIGINT", cancel);
  try {
    await job.wait();
  } finally {
    process.off("SIGINT", cancel);
    clearInterval(timer);
    process.stderr.write(follower.read({ final: true }));
  }
}
