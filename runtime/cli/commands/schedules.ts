import type { Command } from "commander";
import { plainText } from "../../base/terminal-text";
import { CONFIG_FILE } from "../../contracts/names";
import { describeNextRun } from "../../views/schedules";
import type { Context } from "../context";
import { DETACH, follow, printIds } from "../jobs/follow";
import { scheduleTable } from "../schedule-table";

const NO_SCHEDULES = `There are no schedules. Declare them under "schedules" in ${CONFIG_FILE}, and run "troupe deploy".`;

export function addScheduleCommands(program: Command, context: Context): void {
  const schedule = program.command("schedule").description(`schedules: jobs that ${CONFIG_FILE} runs at set times`);
  const byName = (name: string, description: string): Command =>
    schedule.command(name).description(description).argument("<name>", "the schedule's name");

  schedule
    .command("list")
    .description("list the schedules, with the next and the last run of each")
    .action(async () => {
      const schedules = await context.troupe.schedules.list();
      context.output.result(schedules, scheduleTable(schedules) || NO_SCHEDULES);
    });

  byName("run", "run it now, show its log on standard error, and print its result")
    .option(...DETACH)
    .action(async (name: string, { detach }: { detach?: boolean }) => {
      const jobs = [await context.troupe.schedules.run(name)];
      if (detach) printIds(context.output, jobs, false);
      else await follow(context, jobs);
    });

  byName("pause", "start no more runs, even after a restart or a deploy").action(async (name: string) => {
    const info = await context.troupe.schedules.pause(name);
    context.output.result(info, plainText(describeNextRun(info)));
  });

  byName("resume", "go on from now, without making up for the pause").action(async (name: string) => {
    const info = await context.troupe.schedules.resume(name);
    context.output.result(info, plainText(describeNextRun(info)));
  });
}
