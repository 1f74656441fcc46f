import type { Timer } from "../../base/clock";
import { ignore } from "../../base/deferred";
import { didYouMean } from "../../base/nearest";
import { configNameOf } from "../../code/config-file";
import { troupeError } from "../../contracts/errors/errors";
import type { JobInfo } from "../../contracts/jobs/status";
import type { ScheduleInfo } from "../../contracts/schedules/status";
import { sameJson } from "../../contracts/values/json";
import { runsBySchedule } from "../../views/schedules";
import { parseFolderName } from "../jobs/job-folders";
import type { ScheduleRecord } from "../store/records";
import { Schedule, type ScheduleServices } from "./schedule";
import { type Declared, declaredOf, settingsOf } from "./settings";

/** The command that has started the runtime gets this long to pause or change a schedule before that catches up. */
export const START_DELAY_MS = 2000;

/** The workspace's schedules, by name. They start runs by themselves only while they are enabled. */
export class Schedules {
  static async restore(services: ScheduleServices): Promise<Schedules> {
    const schedules = new Schedules(services);
    for (const record of services.store.all("schedules")) await schedules.#restore(record);
    return schedules;
  }

  readonly #schedules = new Map<string, Schedule>();
  /** Set while the schedules are enabled. */
  #startTimer: Timer | undefined;
  #isWatching = false;

  private constructor(private readonly services: ScheduleServices) {}

  get names(): string[] {
    return [...this.#schedules.keys()];
  }

  find(name: string): Schedule | undefined {
    return this.#schedules.get(name);
  }

  get(name: string): Schedule {
    const schedule = this.find(name);
    if (schedule) return schedule;
    const file = configNameOf(this.services.root);
    const advice = didYouMean(name, this.names) || ` Declare it under "schedules" in ${file}, and run "troupe deploy".`;
    throw troupeError("SCHEDULE_NOT_FOUND", `There is no schedule "${name}".${advice}`);
  }

  list(): ScheduleInfo[] {
    if (this.#schedules.size === 0) return [];
    const runs = runsBySchedule(this.services.listJobs());
    return [...this.#schedules].map(([name, schedule]) => schedule.info(runs.get(name) ?? []));
  }

  /** A time that passes while the schedules are not enabled is missed, like one at which the runtime is down. */
  setEnabled(isEnabled: boolean): void {
    if (isEnabled) {
      this.#startTimer ??= this.services.clock.after(START_DELAY_MS, () => this.#watchClock(true));
    } else if (this.#startTimer) {
      this.#startTimer.cancel();
      this.#startTimer = undefined;
      this.#watchClock(false);
    }
  }

  /** Adds or changes a schedule. One that is declared as before is left alone, and keeps a run that it has missed. */
  async declare(name: string, declared: Declared): Promise<void> {
    const { clock, store } = this.services;
    const present = this.find(name);
    if (present && isDeclaredAs(present.record, declared)) return;
    const settings = await settingsOf(declared, clock.epochMs());
    if (present) return present.redeclare(declared, settings);
    const record = { id: name, ...declared, isPaused: false, handledUntilMs: clock.epochMs() };
    await store.put("schedules", record);
    this.#add(new Schedule(record, settings, this.services));
  }

  async remove(name: string): Promise<void> {
    await this.get(name).remove();
    this.#schedules.delete(name);
    this.services.changes.notify();
  }

  async settled(): Promise<void> {
    await Promise.all([...this.#schedules.values()].map((schedule) => schedule.settled()));
  }

  async #restore(record: ScheduleRecord): Promise<void> {
    const settings = await settingsOf(record, this.services.clock.epochMs());
    const schedule = new Schedule(record, settings, this.services);
    this.#add(schedule);
    // A variable may give the schedule other times than it had in the last runtime, which is a change like any other.
    const declared = declaredOf(settings.declaration, record.unresolved);
    if (!isDeclaredAs(record, declared)) await schedule.redeclare(declared, settings).catch(ignore);
  }

  /** The record may lack the latest job: after a crash, or if a schedule of this name has been removed before. */
  #add(schedule: Schedule): void {
    const { id: name, latestJob } = schedule.record;
    this.#schedules.set(name, schedule);
    const newest = this.services.listJobs().findLast((job) => job.schedule === name);
    if (newest && numberOf(newest) > numberOf(latestJob)) schedule.noteJob(newest);
    schedule.watchClock(this.#isWatching);
    this.services.changes.notify();
  }

  #watchClock(isWatching: boolean): void {
    this.#isWatching = isWatching;
    for (const schedule of this.#schedules.values()) schedule.watchClock(isWatching);
  }
}

function isDeclaredAs({ given, unresolved }: ScheduleRecord, declared: Declared): boolean {
  return sameJson({ given, unresolved }, declared);
}

/** Ids tell the order of jobs even if the clock has been set back. */
function numberOf(job: Pick<JobInfo, "id"> | undefined): number {
  return parseFolderName(job?.id ?? "")?.number ?? 0;
}
