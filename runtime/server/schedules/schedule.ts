import type { Timer } from "../../base/clock";
import { ignore } from "../../base/deferred";
import { KeyedLock } from "../../base/keyed-lock";
import { messageOf } from "../../base/thrown";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import { hasEnded, type JobInfo } from "../../contracts/jobs/status";
import type { ScheduleInfo } from "../../contracts/schedules/status";
import { maskSecrets } from "../../storage/known-secrets";
import { rowId } from "../../views/row-ids";
import type { ScheduledRun } from "../jobs/submitter";
import type { Services } from "../services";
import type { ScheduleRecord } from "../store/records";
import { FAR_BEHIND_MS, scheduleInfoOf } from "./schedule-info";
import { type Declared, runOf, type Settings } from "./settings";

export interface ScheduleServices extends Pick<Services, "clock" | "changes" | "stopping"> {
  readonly root: string;
  readonly store: Pick<Services["store"], "all" | "put" | "remove">;
  readonly events: Pick<Services["events"], "add">;
  readonly log: (message: string) => void;
  /** All jobs that are kept, oldest first. */
  readonly listJobs: () => JobInfo[];
  readonly submit: (run: ScheduledRun, signal: AbortSignal) => Promise<JobInfo>;
}

/** A timer stands still while the machine sleeps, and does not notice that the clock is set. So none is longer than this. */
const LONGEST_WAIT_MS = 15_000;

type Changes = Partial<ScheduleRecord>;

/**
 * One schedule. All of its times up to the record's `handledUntilMs` have been run or skipped, and a run is due once the
 * first time after that has come. Each run or skip moves that mark to the present, so any number of missed times make one
 * run. The mark does not follow a clock that is set back, so no time runs twice.
 *
 * The mark moves only after the job has been stored, so a crash loses no run. `Schedules` finds a job that a crash has kept
 * out of the record, so no run is doubled either.
 */
export class Schedule {
  readonly #writes = new KeyedLock();
  #record: ScheduleRecord;
  #settings: Settings;
  #dueAtMs: number | undefined;
  #timer: Timer | undefined;
  #submitting: Promise<JobInfo> | undefined;
  #isWatching = false;
  #isRemoved = false;

  /** The record must have been stored. Nothing runs by itself before `watchClock`. */
  constructor(
    record: ScheduleRecord,
    settings: Settings,
    private readonly services: ScheduleServices,
  ) {
    this.#record = record;
    this.#settings = settings;
    this.#apply({});
  }

  get record(): ScheduleRecord {
    return this.#record;
  }

  /** `jobs` are the schedule's own, oldest first. */
  info(jobs: readonly JobInfo[] = this.#jobs()): ScheduleInfo {
    const nowMs = this.services.clock.epochMs();
    return scheduleInfoOf({ record: this.#record, settings: this.#settings, dueAtMs: this.#dueAtMs, jobs, nowMs });
  }

  watchClock(isWatching: boolean): void {
    this.#isWatching = isWatching;
    this.#setTimer();
  }

  /** Starts a run at once, even while the schedule is paused. It also stands for a run that has been missed. */
  async runNow(signal: AbortSignal): Promise<JobInfo> {
    while (this.#submitting) await this.#submitting.catch(ignore);
    const unfinished = this.#unfinishedJob();
    if (!unfinished) return this.#submit(AbortSignal.any([signal, this.services.stopping]));
    const message = `The runs of "${this.#record.id}" never overlap, and ${unfinished.id} has not ended. Wait for it, or cancel it.`;
    throw troupeError("SUBMISSION_FAILED", message);
  }

  pause(): Promise<void> {
    return this.#change(() => ({ isPaused: true }));
  }

  resume(): Promise<void> {
    return this.#change(() => (this.#record.isPaused ? { isPaused: false, ...this.#fromNow() } : {}));
  }

  /** Takes another declaration. The schedule stays paused if it was, and does not catch up. */
  redeclare(declared: Declared, settings: Settings): Promise<void> {
    return this.#change(() => ({ ...declared, ...this.#fromNow(), skipped: undefined }), settings);
  }

  /** A run that is under way goes on. */
  remove(): Promise<void> {
    return this.#writes.run("", async () => {
      await this.services.store.remove("schedules", this.#record.id);
      this.#isRemoved = true;
      this.watchClock(false);
    });
  }

  /** Resolves when no submission and no write is under way. */
  async settled(): Promise<void> {
    await this.#submitting?.catch(ignore);
    await this.#writes.run("", () => Promise.resolve());
  }

  /** Notes a job of this schedule that the record does not know, which has dealt with the times until `handledUntilMs`. */
  noteJob({ id, submittedAtMs }: JobInfo, handledUntilMs = submittedAtMs): void {
    this.#note(handledUntilMs, { latestJob: { id, atMs: submittedAtMs }, failedSubmission: undefined });
  }

  #setTimer(): void {
    this.#timer?.cancel();
    if (!this.#isWatching || this.#submitting || this.#dueAtMs === undefined) return;
    const { clock } = this.services;
    const waitMs = Math.max(0, this.#dueAtMs - clock.epochMs());
    this.#timer = clock.after(Math.min(waitMs, LONGEST_WAIT_MS), () => this.#runIfDue());
  }

  #runIfDue(): void {
    const { clock, stopping } = this.services;
    const nowMs = clock.epochMs();
    if (stopping.aborted) return;
    if (this.#dueAtMs === undefined || nowMs < this.#dueAtMs) return this.#setTimer();
    const unfinished = this.#unfinishedJob();
    if (unfinished) return this.#skip(unfinished, nowMs);
    // The record tells of a failure.
    this.#submit(stopping).catch(ignore);
  }

  #skip(unfinished: JobInfo, atMs: number): void {
    const { id, skipped } = this.#record;
    const isFirstForJob = !skipped || skipped.lastAtMs < unfinished.submittedAtMs;
    if (isFirstForJob) this.services.log(`Schedule "${id}" skips its runs until ${unfinished.id} has ended.`);
    this.#note(atMs, { skipped: { count: (skipped?.count ?? 0) + 1, lastAtMs: atMs } });
  }

  #submit(signal: AbortSignal): Promise<JobInfo> {
    this.#timer?.cancel();
    this.#submitting = this.#makeJob(signal).finally(() => {
      this.#submitting = undefined;
      this.#setTimer();
    });
    return this.#submitting;
  }

  async #makeJob(signal: AbortSignal): Promise<JobInfo> {
    const { clock, root, submit } = this.services;
    const { declaration, timetable, problem } = this.#settings;
    if (!timetable) throw problem;
    const atMs = clock.epochMs();
    try {
      const job = await submit(runOf(this.#record, declaration, root), signal);
      this.noteJob(job, atMs);
      return job;
    } catch (error) {
      // A run that a stop has interrupted is still due at the next start.
      if (!signal.aborted) this.#noteFailure(error, atMs);
      throw error;
    }
  }

  #noteFailure(error: unknown, atMs: number): void {
    const { id, failedSubmission: previous } = this.#record;
    const message = maskSecrets(messageOf(error));
    const location = error instanceof TroupeError ? error.location : undefined;
    this.#note(atMs, { failedSubmission: { atMs, message, location } });
    if (message === previous?.message) return;
    this.services.events.add("failure", `Schedule "${id}" could not start its run: ${message}`, rowId.schedule(id));
  }

  #jobs(): JobInfo[] {
    return this.services.listJobs().filter(({ schedule }) => schedule === this.#record.id);
  }

  /** Any of the jobs counts, since an earlier one may have been retried. */
  #unfinishedJob(): JobInfo | undefined {
    return this.#jobs().find(({ state }) => !hasEnded(state));
  }

  /** This is also how the user frees a schedule whose mark was set by a clock that was far ahead. */
  #fromNow(): Changes {
    const nowMs = this.services.clock.epochMs();
    const { handledUntilMs } = this.#record;
    return { handledUntilMs: handledUntilMs - nowMs > FAR_BEHIND_MS ? nowMs : Math.max(handledUntilMs, nowMs) };
  }

  /** For what the user asks: it takes effect once it is stored, or rejects and changes nothing. */
  #change(changesOf: () => Changes, settings?: Settings): Promise<void> {
    return this.#writes.run("", async () => {
      if (this.#isRemoved) return;
      await this.services.store.put("schedules", { ...this.#record, ...changesOf() }, { mayUseReserve: !settings });
      this.#settings = settings ?? this.#settings;
      // A run may have moved the mark during the write.
      this.#apply(changesOf());
    });
  }

  /** For what has happened: it holds even if the disk refuses it. The runtime reports that, and the next write catches up. */
  #note(atMs: number, changes: Changes): void {
    this.#apply({ ...changes, handledUntilMs: Math.max(this.#record.handledUntilMs, atMs) });
    const save = async (): Promise<void> => {
      if (!this.#isRemoved) await this.services.store.put("schedules", this.#record);
    };
    this.#writes.run("", save).catch(ignore);
  }

  #apply(changes: Changes): void {
    this.#record = { ...this.#record, ...changes };
    const { isPaused, handledUntilMs } = this.#record;
    this.#dueAtMs = isPaused ? undefined : this.#settings.timetable?.nextAfter(handledUntilMs);
    this.#setTimer();
    this.services.changes.notify();
  }
}
