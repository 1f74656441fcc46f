import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ChangeNotifier } from "../../../runtime/base/change-notifier";
import { troupeError } from "../../../runtime/contracts/errors/errors";
import type { ScheduledRun } from "../../../runtime/server/jobs/submitter";
import { Schedules, START_DELAY_MS } from "../../../runtime/server/schedules/schedules";
import { declaredOf } from "../../../runtime/server/schedules/settings";
import { Store } from "../../../runtime/server/store/store";
import { SyncedAdapter } from "../../../runtime/server/store/synced-adapter";
import { TestClock } from "../../support/clock";
import { scratchFolder } from "../../support/scratch-folder";

/** One schedule on a real store and a clock that the test advances. Its jobs are only entries in a list. */
export class ScheduleRig {
  static async start(time: string, declaration: object, written?: object) {
    const rig = new ScheduleRig();
    rig.jumpTo(time);
    await rig.restart();
    await rig.declare(declaration, written);
    return rig;
  }

  readonly #folder = scratchFolder();
  readonly clock = new TestClock();
  readonly root = this.#folder.path;
  readonly events: string[] = [];
  readonly submitted: ScheduledRun[] = [];
  jobs: any[] = [];
  /** The state that new jobs have. */
  outcome = "DONE";
  /** Runs before a job is made, and may throw or wait. */
  beforeJob = (_signal: AbortSignal): unknown => undefined;
  isDiskFull = false;
  schedules!: Schedules;
  #stopping = new AbortController();

  get schedule() {
    return this.schedules.get("nightly");
  }

  get info() {
    return this.schedules.list()[0]!;
  }

  /** When the jobs were submitted, in UTC, as "day hour:minute". */
  get times() {
    return this.jobs.map(({ submittedAtMs }) => new Date(submittedAtMs).toISOString().slice(8, 16).replace("T", " "));
  }

  get stateFile() {
    return readFileSync(join(this.root, "state.json"), "utf8");
  }

  declare(declaration: object, written = declaration) {
    const complete = { cron: "0 3 * * *", timeZone: "UTC", target: "work.ts:work", ...declaration };
    return this.schedules.declare("nightly", declaredOf(complete, written));
  }

  jumpTo(time: string) {
    this.clock.jumpTo(Date.parse(time));
  }

  minutes(amount: number) {
    return this.clock.advance(amount * 60_000);
  }

  /** Jumps to a minute before this time, and lets two minutes pass. */
  async pass(time: string) {
    this.clock.jumpTo(Date.parse(time) - 60_000);
    await this.minutes(2);
  }

  /** Ends the runtime, and starts the next at this time. */
  async restart(time?: string) {
    await this.#stop();
    if (time) this.jumpTo(time);
    this.isDiskFull = false;
    this.#stopping = new AbortController();
    const store = await Store.open(new SyncedAdapter(join(this.root, "state.json"), (text) => this.events.push(text)));
    const refusal = () => Promise.reject(troupeError("STORAGE_FAILED", "The disk is full."));
    this.schedules = await Schedules.restore({
      clock: this.clock,
      changes: new ChangeNotifier(),
      stopping: this.#stopping.signal,
      root: this.root,
      store: {
        all: (collection) => store.all(collection),
        put: (collection, record) => (this.isDiskFull ? refusal() : store.put(collection, record)),
        remove: (collection, id) => store.remove(collection, id),
      },
      events: { add: (_, text) => this.events.push(text) },
      log: (text) => this.events.push(text),
      listJobs: () => this.jobs,
      submit: (run, signal) => this.#submit(run, signal),
    });
    this.schedules.setEnabled(true);
    await this.clock.advance(START_DELAY_MS + 1);
  }

  async [Symbol.asyncDispose]() {
    await this.#stop();
    this.#folder[Symbol.dispose]();
  }

  async #submit(run: ScheduledRun, signal: AbortSignal) {
    await this.beforeJob(signal);
    const id = `job-${this.submitted.push(run)}`;
    const job = { id, schedule: run.schedule, state: this.outcome, message: "", submittedAtMs: this.clock.epochMs() };
    this.jobs.push(job);
    return job as any;
  }

  async #stop() {
    this.schedules?.setEnabled(false);
    this.#stopping.abort();
    await this.schedules?.settled();
  }
}
