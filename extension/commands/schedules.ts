import { troupeError } from "../../runtime/contracts/errors/errors";
import { CONFIG_FILE } from "../../runtime/contracts/names";
import type { ScheduleInfo } from "../../runtime/contracts/schedules/status";
import { Schedules } from "../../runtime/sdk/tools/schedules";
import { joinNotes } from "../../runtime/views/notes";
import { rowId } from "../../runtime/views/row-ids";
import { describeNextRun } from "../../runtime/views/schedules";
import { stateLabel } from "../../runtime/views/states";
import type { Row } from "../tree/row";
import type { CommandContext, CommandHandler } from "./command-context";
import { tellOutcome } from "./jobs/job-outcome";
import { choose } from "./prompts";
import { working } from "./prompts/progress";

export const runSchedule: CommandHandler = async (context, row) => {
  const { monitor, failures, sidebar } = context;
  const name = await pickSchedule(context, row, "Run Schedule Now");
  failures.markRowSeen(monitor, rowId.schedule(name));
  const job = await working(`Starting ${name}`, () => new Schedules(monitor.client).run(name));
  void tellOutcome(context, job, name);
  await sidebar.reveal(rowId.schedule(name));
};

export const pauseSchedule: CommandHandler = async (context, row) => {
  const name = await pickSchedule(context, row, "Pause Schedule", "ACTIVE");
  const schedule = await working(`Pausing ${name}`, () => new Schedules(context.monitor.client).pause(name));
  context.notifier.info(describeNextRun(schedule));
};

export const resumeSchedule: CommandHandler = async (context, row) => {
  const name = await pickSchedule(context, row, "Resume Schedule", "PAUSED");
  const schedule = await working(`Resuming ${name}`, () => new Schedules(context.monitor.client).resume(name));
  context.notifier.info(describeNextRun(schedule));
};

/** The name of the row's schedule or, from the palette, the user's choice among those in the `wanted` state. */
async function pickSchedule(
  { monitor }: CommandContext,
  row: Row | undefined,
  title: string,
  wanted?: ScheduleInfo["state"],
): Promise<string> {
  if (row?.subject.kind === "schedule") return row.subject.schedule.name;
  const all = await new Schedules(monitor.client).list();
  if (all.length === 0) {
    const message = `There is no schedule yet. Declare one under "schedules" in ${CONFIG_FILE}, and deploy that file.`;
    throw troupeError("SCHEDULE_NOT_FOUND", message);
  }
  const fitting = wanted ? all.filter(({ state }) => state === wanted) : all;
  if (wanted && fitting.length === 0) throw troupeError("SCHEDULE_NOT_FOUND", `No schedule is ${stateLabel(wanted)}.`);
  const choices = fitting.map(({ name, cron, target }) => ({
    label: name,
    description: joinNotes([cron, target]),
    value: name,
  }));
  return choose(title, "Pick a schedule", choices);
}
