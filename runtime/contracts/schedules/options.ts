import * as z from "zod/mini";
import { jobOptions } from "../jobs/options";
import { environmentOptions, placementOptions } from "../options/common";
import { option, optionSet, required } from "../options/option-set";
import { nonEmptyText, textWithout } from "../options/schemas";

/** The options of a schedule's jobs. A run is one job that waits for no other, and it gets `.env` as an actor does. */
export const scheduledJobOptions = optionSet({
  extends: [jobOptions.omit("after", "maxParallel"), environmentOptions.pick("envFile")],
  options: {},
});

/** When a schedule runs, and what. */
const ownOptions = optionSet({
  options: {
    cron: required(
      nonEmptyText,
      "When to run: minute, hour, day of the month, month and day of the week. A sixth field, in front, gives the second.",
    ),
    timeZone: option(textWithout(timeZoneProblem), 'The time zone of `cron`, such as `"Europe/Oslo"`.', {
      note: "that of the runtime's machine",
    }),
    target: required(nonEmptyText, "The function or class to run, as `path/file.ts:Export`, relative to this file."),
    args: option(z.array(z.json()), "The job's arguments."),
  },
});

/** One entry of `schedules` in `troupe.json`. */
export const scheduleOptions = optionSet({
  extends: [ownOptions, placementOptions.pick("cluster"), scheduledJobOptions],
  options: {},
});

export type ScheduleDeclaration = z.output<typeof scheduleOptions.schema>;

function timeZoneProblem(timeZone: string): string | undefined {
  try {
    new Intl.DateTimeFormat("en-US", { timeZone });
    return undefined;
  } catch {
    return 'must be the name of a time zone, such as "Europe/Oslo" or "UTC"';
  }
}
