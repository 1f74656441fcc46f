// How an entry of `schedules` in `troupe.json` becomes part of a record, and how a record becomes a job.
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { LOCAL } from "../../contracts/cluster/status";
import { environmentOptions } from "../../contracts/options/common";
import { valuesOfVariables } from "../../contracts/placeholders";
import { type ScheduleDeclaration, scheduledJobOptions, scheduleOptions } from "../../contracts/schedules/options";
import { declaredCode } from "../declarations";
import type { ScheduledRun } from "../jobs/submitter";
import type { ScheduleRecord } from "../store/records";
import { unresolvedOf, valuesOf, variablesError } from "../unresolved";
import { machineTimeZone, Timetable } from "./timetable";

/** The part of a record that comes from `troupe.json`. */
export type Declared = Pick<ScheduleRecord, "given" | "unresolved">;

/** A declaration as this runtime's environment has it. Without a timetable, `problem` says why nothing can run. */
export type Settings = { readonly declaration: ScheduleDeclaration; readonly timeZone: string } & (
  | { readonly timetable: Timetable; readonly problem?: undefined }
  | { readonly timetable?: undefined; readonly problem: unknown }
);

/** These keep their latest value beside their placeholder, so that a schedule can be shown while a variable is missing. */
const SHOWN_KEYS = ["cron", "timeZone", "cluster"];

/** Any other key with a placeholder is left out of `given`, since its value may be a secret. */
export function declaredOf(declaration: ScheduleDeclaration, written: object | undefined): Declared {
  const unresolved = unresolvedOf(written);
  const isKept = (key: string): boolean => SHOWN_KEYS.includes(key) || unresolved?.[key] === undefined;
  const given = Object.fromEntries(Object.entries(declaration).filter(([key]) => isKept(key)));
  return { given: given as ScheduleDeclaration, unresolved };
}

export async function settingsOf(declared: Declared, nowMs: number): Promise<Settings> {
  const declaration = { ...declared.given, ...valuesOf(scheduleOptions, declared) } as ScheduleDeclaration;
  const timeZone = declaration.timeZone ?? machineTimeZone();
  const missing = variablesError(scheduleOptions, declared);
  if (missing) return { declaration, timeZone, problem: missing };
  try {
    return { declaration, timeZone, timetable: await Timetable.of(declaration.cron, timeZone, nowMs) };
  } catch (problem) {
    return { declaration, timeZone, problem };
  }
}

/** A run gets what a declared actor gets: the project's folder, and the runtime's variables with `.env` on top. */
export function runOf(
  { id, unresolved }: ScheduleRecord,
  declaration: ScheduleDeclaration,
  root: string,
): ScheduledRun {
  const options = scheduledJobOptions.select(declaration);
  const { envFile } = environmentOptions.defaults;
  // A job fails if its `envFile` is missing. It also takes the values to its cluster, which only the user may ask for.
  const getsDefaultFile = (declaration.cluster ?? LOCAL) === LOCAL && isFile(resolve(root, envFile));
  return {
    ...declaredCode(root, declaration.target, declaration.args),
    schedule: id,
    maskedVariables: Object.keys(valuesOfVariables(unresolved?.args, process.env)),
    options: getsDefaultFile ? { envFile, ...options } : options,
    cluster: declaration.cluster,
    cwd: root,
    env: { ...process.env } as Record<string, string>,
  };
}

/** A folder named `.env` is often a Python virtual environment. */
export function isFile(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isFile() === true;
}
