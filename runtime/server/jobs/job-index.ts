import { existsSync } from "node:fs";
import { ChangeNotifier } from "../../base/change-notifier";
import { messageOf } from "../../base/thrown";
import { troupeError } from "../../contracts/errors/errors";
import { hasEnded } from "../../contracts/jobs/status";
import { jobPaths, type JobPaths } from "../../storage/job-folder";
import type { Services } from "../services";
import type { JobRecord } from "../store/records";
import { removeJobFolder } from "./job-files";

/** Each write of the state file takes all records, so the changes of a busy queue wait for each other. */
const SAVE_MS = 1000;

/** The records of the jobs that are kept, by their ids and by those of their arrays. */
export class JobIndex {
  readonly #records = new Map<string, JobRecord>();
  readonly #arrays = new Map<string, Set<string>>();
  readonly #endings = new Map<string, ChangeNotifier>();
  readonly #unsaved = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  #lastNumber: number;
  #saveFailure: unknown;

  constructor(private readonly services: Services) {
    this.#lastNumber = services.store.all("counters")[0]?.last ?? 0;
    for (const record of services.store.all("jobs")) this.#remember(record);
  }

  all(): JobRecord[] {
    return [...this.#records.values()];
  }

  has(id: string): boolean {
    return this.#records.has(id);
  }

  /** Whether it is the id of a job or of an array. */
  knows(id: string): boolean {
    return this.has(id) || this.#arrays.has(id);
  }

  get(id: string): JobRecord {
    const record = this.#records.get(id);
    if (record) return record;
    const [first] = this.#arrays.get(id) ?? [];
    const message = first
      ? `${id} is an array. Name one of its jobs, such as ${first}.`
      : `There is no job "${id}". "troupe job list" shows the jobs that are kept.`;
    throw troupeError("JOB_NOT_FOUND", message);
  }

  /** The members of an array, or one job. */
  select(id: string): JobRecord[] {
    return [...(this.#arrays.get(id) ?? [id])].map((each) => this.get(each));
  }

  paths(id: string): JobPaths {
    return jobPaths(this.services.workspace.jobFolder(id));
  }

  newId(): string {
    for (;;) {
      const id = `job-${++this.#lastNumber}`;
      if (![id, `${id}_0`].some((each) => existsSync(this.paths(each).folder))) return id;
    }
  }

  /** Stores all of them or none. */
  async add(records: readonly JobRecord[]): Promise<void> {
    const { store } = this.services;
    // With the counter, no id comes back after its job has been deleted.
    await Promise.all([
      store.put("counters", { id: "jobs", last: this.#lastNumber }),
      ...records.map((record) => store.put("jobs", record)),
    ]);
    for (const record of records) this.#remember(record);
  }

  /** The change is saved a moment later. Should it be lost, the job's folder still tells the truth. */
  update(id: string, changes: Partial<JobRecord>): JobRecord {
    const record = { ...this.get(id), ...changes };
    this.#records.set(id, record);
    this.#saveSoon(id);
    this.#endings.get(id)?.notify();
    if (hasEnded(record.state)) this.#endings.delete(id);
    this.services.changes.notify();
    return record;
  }

  /** For the changes that a folder cannot tell. */
  async save(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const records = [...this.#unsaved].flatMap((id) => this.#records.get(id) ?? []);
    this.#unsaved.clear();
    // On a full disk, it tries until there is room.
    const put = (record: JobRecord): Promise<void> =>
      this.services.store.put("jobs", record).catch((error: unknown) => {
        this.#saveFailure = (error as Error).cause;
        this.#saveSoon(record.id);
      });
    await Promise.all(records.map(put));
    await this.services.store.settled();
  }

  /** A job may be what fills the disk, so it is stopped even if that cannot be saved. Then this rejects. */
  async saveCancellation(records: readonly JobRecord[]): Promise<void> {
    await this.save();
    if (!records.some(({ id }) => this.#unsaved.has(id) && this.get(id).state === "CANCELLED")) return;
    const message =
      `The cancellation has taken effect, but Troupe could not save it: ${messageOf(this.#saveFailure)}. ` +
      "Check the disk and cancel again, or what was cancelled may run after a restart.";
    throw troupeError("STORAGE_FAILED", message, { cause: this.#saveFailure });
  }

  async ended(id: string, signal: AbortSignal): Promise<void> {
    if (hasEnded(this.get(id).state)) return;
    const changes = this.#endings.get(id) ?? new ChangeNotifier();
    this.#endings.set(id, changes);
    await changes.until(() => hasEnded(this.get(id).state), signal);
  }

  /** They must have ended. */
  async remove(records: readonly JobRecord[]): Promise<void> {
    for (const { id } of records) this.#unsaved.delete(id);
    await Promise.all(records.map(({ id }) => this.services.store.remove("jobs", id)));
    for (const { id, array } of records) {
      this.#records.delete(id);
      const members = this.#arrays.get(array?.id ?? "");
      if (members?.delete(id) && members.size === 0) this.#arrays.delete(array?.id ?? "");
    }
    this.services.changes.notify();
    for (const { id } of records) await removeJobFolder(this.paths(id));
  }

  #saveSoon(id: string): void {
    this.#unsaved.add(id);
    this.#timer ??= setTimeout(() => void this.save(), SAVE_MS);
  }

  #remember(record: JobRecord): void {
    const { id, array } = record;
    this.#records.set(id, record);
    if (array) this.#arrays.set(array.id, (this.#arrays.get(array.id) ?? new Set<string>()).add(id));
    this.#lastNumber = Math.max(this.#lastNumber, Number(/\d+/.exec(id)?.[0] ?? 0));
  }
}
