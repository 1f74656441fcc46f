import { existsSync, lstatSync, readdirSync, rmSync } from "node:fs";
import { ChangeNotifier } from "../../base/change-notifier";
import type { Timer } from "../../base/clock";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { hasEnded } from "../../contracts/jobs/status";
import { jobPaths, type JobPaths, tryMark } from "../../storage/job-folder";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { DELETION_SUFFIX, forEachFolder, parseFolderName, removeJobFolder } from "./job-folders";

export interface JobIndexServices extends Pick<Services, "clock" | "changes"> {
  readonly store: Pick<Services["store"], "all" | "put" | "remove" | "settled">;
  readonly workspace: Pick<Services["workspace"], "jobFolder">;
}

const SAVE_DELAY_MS = 1000;

/**
 * The records of the jobs that are kept, by their ids and by the ids of their arrays.
 *
 * A new job is on disk before anybody sees it. A change to a job shows at once but is saved a second late, because a
 * busy queue would otherwise wait for the disk several times for every job. If the runtime dies meanwhile,
 * the job's folder tells the truth. Whoever makes a change that the folder cannot tell calls `save`.
 */
export class JobIndex {
  readonly #listeners: ((record: JobRecord) => void)[] = [];
  readonly #records = new Map<string, JobRecord>();
  /** The ids of each array's members, in order. */
  readonly #arrays = new Map<string, Set<string>>();
  /** A notifier for each job that somebody waits for, so that a change wakes only the waiters of that job. */
  readonly #waiters = new Map<string, ChangeNotifier>();
  readonly #unsaved = new Set<string>();
  /** The submissions whose folders are being written, retried or removed. */
  readonly #changing = new Set<string>();
  #saveTimer: Timer | undefined;
  #saveFailure: unknown;
  /** The highest number in any id that has been given out. */
  #lastNumber: number;

  constructor(private readonly services: JobIndexServices) {
    this.#lastNumber = services.store.all("counters")[0]?.last ?? 0;
    for (const record of services.store.all("jobs")) this.#remember(record);
    // A new job must not get the id of a folder that has lost its record, or it would pick up that folder's files.
    for (const name of existsSync(this.folder) ? readdirSync(this.folder) : []) {
      const number = parseFolderName(name.replace(DELETION_SUFFIX, ""))?.number ?? 0;
      this.#lastNumber = Math.max(this.#lastNumber, number);
    }
  }

  /** The folder that holds the jobs' folders. */
  get folder(): string {
    return this.services.workspace.jobFolder("");
  }

  /** Has `listener` hear of each change to a job, unless the job has ended and stays so. */
  subscribe(listener: (record: JobRecord) => void): void {
    this.#listeners.push(listener);
  }

  all(): JobRecord[] {
    return [...this.#records.values()];
  }

  has(id: string): boolean {
    return this.#records.has(id);
  }

  hasJobOrArray(id: string): boolean {
    return this.has(id) || this.#arrays.has(id);
  }

  /** Throws `JOB_NOT_FOUND` for anything but the id of a job. */
  get(id: string): JobRecord {
    const record = this.#records.get(id);
    if (record) return record;
    const [firstMember] = this.#arrays.get(id) ?? [];
    const message = firstMember
      ? `${id} is an array. Name one of its jobs, such as ${firstMember}.`
      : `There is no job "${id}". "troupe job list" shows the jobs that are kept.`;
    throw troupeError("JOB_NOT_FOUND", message);
  }

  /** The members of the array with this id, or else the one job with this id. */
  select(id: string): JobRecord[] {
    const ids = this.#arrays.get(id) ?? [id];
    return [...ids].map((each) => this.get(each));
  }

  paths(id: string): JobPaths {
    return jobPaths(this.services.workspace.jobFolder(id));
  }

  /** Like `paths`, but throws if the user has removed the job's folder. */
  existingPaths(id: string): JobPaths {
    const paths = this.paths(id);
    if (existsSync(paths.submission)) return paths;
    throw troupeError("JOB_NOT_FOUND", `The files of job ${id} are no longer in ${paths.folder}.`);
  }

  /** How many members the array has. */
  sizeOf(arrayId: string): number {
    return this.#arrays.get(arrayId)?.size ?? 0;
  }

  deletionMarker(submissionId: string): string {
    return this.services.workspace.jobFolder(submissionId + DELETION_SUFFIX);
  }

  /** Whether the submission is being made, retried or removed, so that its folders and records may not agree. */
  isChanging(submissionId: string): boolean {
    return this.#changing.has(submissionId);
  }

  /** Runs `change` while nothing else retries or removes the submissions of these jobs. Throws if something does now. */
  async whileChanging(records: readonly JobRecord[], change: () => Promise<void>): Promise<void> {
    const submissionIds = [...new Set(records.map(({ id, array }) => array?.id ?? id))];
    const busy = submissionIds.find((id) => this.isChanging(id));
    if (busy !== undefined) {
      throw troupeError("INVALID_ARGUMENT", `${busy} is being retried or deleted right now. Try again in a moment.`);
    }
    for (const id of submissionIds) this.#changing.add(id);
    try {
      await change();
    } finally {
      for (const id of submissionIds) this.#changing.delete(id);
    }
  }

  /** Has `submit` make a job or an array under a new id. `idsOf` gives the ids that the jobs would then have. */
  async withNewId<T>(idsOf: (id: string) => string[], submit: (id: string) => Promise<T>): Promise<T> {
    // Folders may have been put back from a copy since the start.
    const hasFolder = (id: string): boolean => Boolean(lstatSync(this.paths(id).folder, { throwIfNoEntry: false }));
    let id: string;
    do {
      this.#lastNumber++;
      id = `job-${this.#lastNumber}`;
    } while ([id, `${id}_0`, ...idsOf(id)].some(hasFolder));
    this.#changing.add(id);
    try {
      return await submit(id);
    } finally {
      this.#changing.delete(id);
    }
  }

  /** Stores all of the records or none. */
  async add(records: readonly JobRecord[]): Promise<void> {
    await this.storeAhead(records);
    for (const record of records) this.#remember(record);
  }

  /** Like `add`, but only the next runtime would see these records. `add`, `update` or `remove` has to follow. */
  async storeAhead(records: readonly JobRecord[]): Promise<void> {
    const { store } = this.services;
    // The counter is stored too, so that no id comes back after its job has been deleted.
    await Promise.all([
      store.put("counters", { id: "jobs", last: this.#lastNumber }),
      ...records.map((record) => store.put("jobs", record)),
    ]);
  }

  update(id: string, changes: Partial<JobRecord>): JobRecord {
    const before = this.get(id);
    const record = { ...before, ...changes };
    this.#records.set(id, record);
    const hasStayedEnded = hasEnded(before.state) && hasEnded(record.state);
    if (!hasStayedEnded) for (const listener of this.#listeners) listener(record);
    this.#saveSoon(id);
    this.#waiters.get(id)?.notify();
    if (hasEnded(record.state)) this.#waiters.delete(id);
    this.services.changes.notify();
    return record;
  }

  /** Saves all changes now. It never rejects: on a full disk, the index tries again each second until there is room. */
  async save(): Promise<void> {
    this.#saveTimer?.cancel();
    this.#saveTimer = undefined;
    const records = [...this.#unsaved].flatMap((id) => this.#records.get(id) ?? []);
    this.#unsaved.clear();
    const put = (record: JobRecord): Promise<void> =>
      this.services.store.put("jobs", record).catch((error: unknown) => {
        this.#saveFailure = (error as Error).cause;
        this.#saveSoon(record.id);
      });
    await Promise.all(records.map(put));
    await this.services.store.settled();
  }

  /**
   * Like `save`, but rejects if the cancellation of one of these jobs could not be saved. A queue stops a job before it
   * saves that, because the job may be what fills the disk.
   */
  async saveCancellation(records: readonly JobRecord[]): Promise<void> {
    await this.save();
    if (!records.some(({ id }) => this.#unsaved.has(id) && this.get(id).state === "CANCELLED")) return;
    const message =
      `The cancellation has taken effect, but Troupe could not save it: ${messageOf(this.#saveFailure)}. ` +
      "Check the disk and cancel again, or what was cancelled may run after a restart.";
    throw troupeError("STORAGE_FAILED", message, { cause: this.#saveFailure });
  }

  async untilEnded(id: string, signal: AbortSignal): Promise<void> {
    if (hasEnded(this.get(id).state)) return;
    const changes = this.#waiters.get(id) ?? new ChangeNotifier();
    this.#waiters.set(id, changes);
    await changes.until(() => hasEnded(this.get(id).state), signal);
  }

  /**
   * Removes whole submissions: first their records, all or none, and then their folders. A marker outlasts a crash in
   * between, and tells those folders from ones whose records were lost. Call this within `whileChanging` or `withNewId`.
   */
  async remove(records: readonly JobRecord[]): Promise<void> {
    const submissionIds = new Set(records.map(({ id, array }) => array?.id ?? id));
    const removeMarkers = (): void => {
      for (const id of submissionIds) rmSync(this.deletionMarker(id), { force: true });
    };
    for (const id of submissionIds) tryMark(this.deletionMarker(id));
    await this.#removeRecords(records).catch((error: unknown) => {
      removeMarkers();
      throw error;
    });
    await this.#removeFolders(records);
    removeMarkers();
  }

  async #removeRecords(records: readonly JobRecord[]): Promise<void> {
    // A late save must not bring a record back.
    const unsaved = records.filter(({ id }) => this.#unsaved.delete(id));
    try {
      await Promise.all(records.map(({ id }) => this.services.store.remove("jobs", id)));
    } catch (error) {
      for (const { id } of unsaved) this.#saveSoon(id);
      throw error;
    }
    for (const record of records) this.#forget(record);
    this.services.changes.notify();
  }

  async #removeFolders(records: readonly JobRecord[]): Promise<void> {
    try {
      await forEachFolder(records, ({ id }) => removeJobFolder(this.paths(id)));
    } catch (cause) {
      const message = `The deletion has taken effect, but some files are left: ${messageOf(cause)}. Troupe tries again to remove them every ten minutes.`;
      throw troupeError("STORAGE_FAILED", message, { cause });
    }
  }

  #saveSoon(id: string): void {
    this.#unsaved.add(id);
    this.#saveTimer ??= this.services.clock.after(SAVE_DELAY_MS, () => void this.save());
  }

  #remember(record: JobRecord): void {
    const { id, array } = record;
    this.#records.set(id, record);
    if (array) {
      const members = this.#arrays.get(array.id) ?? new Set<string>();
      members.add(id);
      this.#arrays.set(array.id, members);
    }
    const number = Number(/\d+/.exec(id)?.[0] ?? 0);
    this.#lastNumber = Math.max(this.#lastNumber, number);
  }

  #forget({ id, array }: JobRecord): void {
    this.#records.delete(id);
    if (!array) return;
    const members = this.#arrays.get(array.id);
    members?.delete(id);
    if (members?.size === 0) this.#arrays.delete(array.id);
  }
}
