import type { Cron, CronOptions, CronPattern } from "croner";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";

/** Croner can also count years, and by default refuses the steps that other crons take, such as `0/15`. */
const SYNTAX = { mode: "5-or-6-parts", sloppyRanges: true } as const satisfies CronOptions;
const FIELD_NAMES: Partial<Record<string, string>> = { day: "day of the month", dayOfWeek: "day of the week" };
const FIELDS_ADVICE =
  'Give the minute, hour, day of the month, month and day of the week, as in "0 3 * * *". A sixth field, in front, gives the second.';

/**
 * The times that a cron expression names in a time zone. It only calculates, and has no timer.
 *
 * An expression that names every hour is a rhythm, which goes on in real time while the clocks change. Any other names
 * times of day, and each of those comes once a day: a skipped one when the clocks jump, and a repeated one the first time.
 */
export class Timetable {
  /** Rejects with `INVALID_CONFIG` if the expression is malformed, or names no time after `nowMs`. */
  static async of(expression: string, timeZone: string, nowMs: number): Promise<Timetable> {
    // Most runtimes have no schedule, and never load the library.
    const { Cron, CronPattern } = await import("croner");
    let pattern: CronPattern;
    try {
      // `Cron` itself would take a text with a colon for a single date.
      pattern = new CronPattern(expression, timeZone, SYNTAX);
    } catch (cause) {
      const message = `"${expression}" is not a cron expression: ${reasonOf(cause, expression)}. ${FIELDS_ADVICE}`;
      throw troupeError("INVALID_CONFIG", message);
    }
    const options = { ...SYNTAX, timezone: timeZone };
    const isRhythm = pattern.hour.every(Boolean);
    // Under this `fixedTimeRule`, Croner runs each time once a day, unless it is written with a wildcard or a step.
    const cron = isRhythm
      ? new Cron(expression, options)
      : new Cron(withListedTimes(pattern), { ...options, fixedTimeRule: "no-wildcard" });
    const timetable = new Timetable(cron);
    if (timetable.nextAfter(nowMs) !== undefined) return timetable;
    const message = `The cron expression "${expression}" names a day that never comes. Check its day of the month and its month.`;
    throw troupeError("INVALID_CONFIG", message);
  }

  private constructor(private readonly cron: Cron) {}

  /** The first time that is later than `epochMs`. */
  nextAfter(epochMs: number): number | undefined {
    return this.cron.nextRun(new Date(epochMs))?.getTime();
  }
}

export function machineTimeZone(): string {
  // Where `TZ` names no known zone, Node gives none here, and takes UTC for the local time.
  const { timeZone } = new Intl.DateTimeFormat().resolvedOptions() as { timeZone?: string };
  return timeZone === undefined || timeZone === "Etc/Unknown" ? "UTC" : timeZone;
}

/** The same expression, with each of its seconds, minutes and hours spelled out. */
function withListedTimes({ pattern, second, minute, hour }: CronPattern): string {
  const lists = [second, minute, hour].map((flags) => flags.flatMap((isSet, value) => (isSet ? value : [])).join());
  const days = pattern.trim().split(/\s+/).slice(-3);
  return [...lists, ...days].join(" ");
}

/** Croner's own words, except where those speak of its options, or count the fields from 0. */
function reasonOf(error: unknown, expression: string): string {
  const fields = expression.match(/\S+/g) ?? [];
  if (fields[0]?.startsWith("@")) return "the short forms are @hourly, @daily, @weekly, @monthly and @yearly";
  if (fields.length < 5 || fields.length > 6) return `it needs 5 or 6 fields, and has ${fields.length}`;
  const { field, value } = error as { field?: string; value?: string };
  if (field === undefined) return messageOf(error).replace(/^CronPattern: |\.$/g, "");
  return `its ${FIELD_NAMES[field] ?? field} cannot be "${value ?? ""}"`;
}
