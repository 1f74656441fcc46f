import { existsSync } from "node:fs";
import { sleep } from "../../../base/clock";
import { Queue } from "../../../base/queue";
import { messageOf } from "../../../base/thrown";
import { formatDuration } from "../../../base/words";
import { amountOf, fits, mapAmounts, minus, type Resources } from "../../../contracts/cluster/resources";
import { hasEnded } from "../../../contracts/jobs/status";
import { readJobEnvFile } from "../../../storage/job-env-file";
import { readEnvironment, readSubmission, rebased } from "../../../storage/job-folder";
import { describeResources } from "../../../views/resources";
import { rowId } from "../../../views/row-ids";
import type { Claim, NodeResources } from "../../cluster/node-resources";
import type { Services } from "../../services";
import type { StopDeadline } from "../../stop-deadline";
import type { JobRecord } from "../../store/records";
import { describeBackoff, historyOf } from "../attempt-history";
import { concludeAttempt } from "../job-files";
import type { JobIndex } from "../job-index";
import { needsOf } from "../job-needs";
import type { JobQueue, LiveInfo } from "../job-queue";
import { type JobDebugging, JobRun } from "../job-run";
import type { AttemptOutcome, JobEnding } from "../requeue-policy";
import { type RunnerEnvironment, START_RETRY_MS, startFaultOf } from "../runner-process";
import { ArrayThrottle } from "./array-throttle";
import { BackoffTimers } from "./backoff-timers";
import { type RecoveredAttempt, recoverAttempt } from "./recovery";
import type { RunnerLauncher } from "./runner-launcher";

export interface LocalQueueServices extends Pick<Services, "clock" | "changes" | "stopping"> {
  /** The workspace's folder. */
  readonly root: string;
  readonly machine: NodeResources;
  readonly events: Pick<Services["events"], "add">;
  readonly runners: Pick<RunnerLauncher, "start" | "prepareSpare" | "discardSpare">;
}

/** Starting a process blocks for a moment, so those who wait for a job's result hear of it before a spare is started. */
const SPARE_DELAY_MS = 20;

/**
 * Runs jobs on this machine: first come, first served, within its CPUs, GPUs and memory.
 *
 * A job of this queue is in exactly one place: waiting after a failure, held back by its array's throttle, in `#waiting`, in
 * `#blocked`, or in `running`. A running job holds a claim on the machine's resources, unless it is run for a debugger's
 * sake. Nothing starts once the runtime is stopping, and the next runtime takes up the jobs that are left.
 */
export class LocalQueue implements JobQueue {
  readonly running = new Map<string, JobRun>();
  /** Ids in order of arrival. A job that is cancelled stays in here, and is passed over when its turn comes. */
  readonly #waiting = new Queue<string>();
  /** Jobs that need what actors hold. That may never be free, so these jobs wait aside and hold up no other job. */
  readonly #blocked = new Set<string>();
  /** The jobs in `#waiting` and `#blocked` that are to start. A cancelled job may be `QUEUED` again, but elsewhere. */
  readonly #inLine = new Set<string>();
  readonly #backoff: BackoffTimers;
  readonly #throttle = new ArrayThrottle();
  readonly #claims = new Map<string, Claim>();
  readonly #debugging = new Map<string, JobDebugging>();
  #isShuttingDown = false;
  /** Why the system could not start a runner. Nothing starts while this is set. */
  #startFault: string | undefined;

  /** Takes up the jobs that the last runtime left unfinished on this machine. */
  constructor(
    private readonly index: JobIndex,
    private readonly services: LocalQueueServices,
  ) {
    this.#backoff = new BackoffTimers(services.clock);
    for (const record of index.all()) {
      if (hasEnded(record.state) || record.cluster || record.dependencies) continue;
      const attempt = recoverAttempt(record, index.paths(record.id), services.root);
      if (attempt) this.#endOrRequeue(record.id, attempt.outcome, attempt.times);
      else this.#enqueue(record);
    }
    services.machine.changes.subscribe(() => this.#schedule());
    this.#schedule();
  }

  get isIdle(): boolean {
    return this.#inLine.size === 0 && this.#backoff.size === 0 && this.running.size === 0;
  }

  /** No engine has to be asked, so there is nothing to do here and nothing to undo. */
  begin(records: readonly JobRecord[]): Promise<readonly JobRecord[]> {
    return Promise.resolve(records);
  }

  abandon(): Promise<void> {
    return Promise.resolve();
  }

  /** A job on this machine has ended only when its process has. */
  untilVacated(): Promise<void> {
    return Promise.resolve();
  }

  add(records: readonly JobRecord[], debugging?: JobDebugging): void {
    for (const record of records) {
      if (debugging) this.#debugging.set(record.id, debugging);
      // Somebody is sitting in front of a job that is run for the debugger, so that job does not queue.
      if (record.debug) this.#start(record, undefined);
      else this.#enqueue(record);
    }
    this.#schedule();
  }

  async cancel(records: readonly JobRecord[]): Promise<void> {
    // The queued jobs go first, or they would start in the place of the running jobs.
    for (const { id, state } of records) {
      if (state === "QUEUED") this.#end(id, { state: "CANCELLED", message: "" });
    }
    const running = records.filter(({ id }) => this.running.has(id));
    for (const { id } of running) this.index.update(id, { isCancelling: true });
    // One write holds the whole cancellation, so that a crash cannot leave a part of an array to run again.
    const saved = this.index.save();
    await Promise.all([saved, ...running.map(async ({ id }) => this.running.get(id)?.cancel())]);
    this.#schedule();
    await this.index.saveCancellation(records);
  }

  liveInfoOf(record: JobRecord): LiveInfo {
    const run = this.running.get(record.id);
    return {
      message: record.state === "QUEUED" ? this.#waitReasonOf(record) : record.message,
      activity: run?.activity,
      pid: run?.pid ?? null,
    };
  }

  /**
   * Calls `wait` for the process `waiterPid`. If that process is a job's runner, the job lends its CPUs meanwhile.
   * Otherwise a machine full of jobs that wait for their children would never start a child.
   */
  async lendCpusWhile<T>(waiterPid: number, wait: () => Promise<T>): Promise<T> {
    const claim = this.#claimOf(waiterPid);
    if (!claim) return wait();
    claim.loans++;
    if (claim.loans === 1) this.#schedule();
    try {
      return await wait();
    } finally {
      claim.loans--;
    }
  }

  /** For the first moment of a stop. No job starts from now on, and none fails. */
  expectShutdown(): void {
    this.#isShuttingDown = true;
    for (const run of this.running.values()) run.expectShutdown();
  }

  /** Ends the running attempts, each after some time for a checkpoint. The next runtime runs the jobs again. */
  async preemptAll(deadline: StopDeadline): Promise<void> {
    this.services.runners.discardSpare();
    const preempt = async ([id, run]: [string, JobRun]): Promise<void> => {
      const outcome = await run.preempt(deadline.limitMs);
      if (outcome.kind === "finished" || !outcome.isCutShort) return;
      const origin = existsSync(this.index.paths(id).checkpoint) ? "an earlier checkpoint" : "the start";
      deadline.cutShort(
        `Job ${id} had not saved its latest work after ${formatDuration(deadline.limitMs)}, and was killed. It runs again from ${origin}.`,
      );
    };
    await Promise.all([...this.running].map(preempt));
    await this.index.save();
  }

  get #mayStartJobs(): boolean {
    return !this.#isShuttingDown && !this.services.stopping.aborted && this.#startFault === undefined;
  }

  #claimOf(pid: number): Claim | undefined {
    for (const [id, run] of this.running) {
      if (run.pid === pid) return this.#claims.get(id);
    }
    return undefined;
  }

  #waitReasonOf(record: JobRecord): string {
    if (this.#backoff.has(record.id)) return describeBackoff(record);
    if (this.#throttle.holds(record)) {
      return `Waiting for its turn: "maxParallel" is ${record.options.maxParallel ?? 0}.`;
    }
    if (this.#startFault !== undefined) {
      return `Waiting until the system can start a process again: ${this.#startFault}`;
    }
    return `Waiting for ${describeResources(needsOf(record.options))} to be free.`;
  }

  #enqueue(record: JobRecord): void {
    const onDue = (): void => {
      if (this.#throttle.admit(record)) this.#lineUp(record.id);
      this.#schedule();
    };
    if (this.#backoff.hold(record, onDue)) this.#passTurnOn(record);
    else if (this.#throttle.admit(record)) this.#lineUp(record.id);
  }

  #lineUp(id: string): void {
    this.#inLine.add(id);
    this.#waiting.push(id);
  }

  /** Lets the next member of the job's array queue in the job's place. */
  #passTurnOn(record: JobRecord): void {
    const admitted = this.#throttle.leave(record);
    if (admitted !== undefined) this.#lineUp(admitted);
  }

  /** Starts every job that may start. It is safe to call at any time. */
  #schedule(): void {
    for (const id of this.#blocked) {
      if (this.#tryStart(id)) this.#blocked.delete(id);
    }
    this.#startWaiting();
    this.services.changes.notify();
  }

  #startWaiting(): void {
    const { machine } = this.services;
    while (this.#waiting.length > 0) {
      const id = this.#waiting.peek() as string;
      if (!this.#tryStart(id)) {
        if (!this.#mayStartJobs) return;
        // Jobs come to an end, so a job that waits only for other jobs keeps its place, and no smaller job overtakes it.
        const leftByActors = minus(machine.total, machine.used("actor"));
        if (fits(this.#needsOf(id), leftByActors)) return;
        this.#blocked.add(id);
      }
      this.#waiting.shift();
    }
  }

  /** Starts the job if there is room. Gives `false` only if the job has to go on waiting. */
  #tryStart(id: string): boolean {
    if (!this.#inLine.has(id)) return true;
    const { machine } = this.services;
    const needs = this.#needsOf(id);
    if (!this.#mayStartJobs || !machine.hasRoomFor("job", needs)) return false;
    this.#start(this.index.get(id), machine.take("job", needs));
    return !this.#inLine.has(id);
  }

  /** The needs are capped at what this machine has, so that a job submitted on a larger machine still gets its turn. */
  #needsOf(id: string): Resources {
    const { total } = this.services.machine;
    return mapAmounts(needsOf(this.index.get(id).options), (amount, name) => Math.min(amount, amountOf(total, name)));
  }

  /** Takes ownership of `claim`. */
  #start(record: JobRecord, claim: Claim | undefined): void {
    const { id } = record;
    let environment: RunnerEnvironment;
    let run: JobRun;
    try {
      const fromFile = readJobEnvFile(record.options, this.services.root);
      environment = this.#environmentOf(id, { ...fromFile, ...claim?.env });
      run = this.#newRun(record, environment, Object.keys(fromFile));
    } catch (error) {
      void this.#afterFailedStart(record, error);
      claim?.release();
      return;
    }
    if (claim) this.#claims.set(id, claim);
    if (this.#isShuttingDown) run.expectShutdown();
    this.#inLine.delete(id);
    this.running.set(id, run);
    this.index.update(id, { state: "RUNNING", startedAtMs: record.startedAtMs ?? this.services.clock.epochMs() });
    void run.ended.then((outcome) => {
      this.#finishAttempt(id, outcome);
      this.#prepareSpareSoon(environment);
    });
  }

  /** Holds the queue up until the job has failed or, after a passing fault, until it is time to try again. */
  async #afterFailedStart({ id, debug }: JobRecord, error: unknown): Promise<void> {
    this.#startFault = messageOf(error);
    const { reason, isPassing } = await startFaultOf(error);
    if (isPassing && !debug) {
      this.#startFault = reason;
      await sleep(this.services.clock, START_RETRY_MS);
    } else if (this.index.has(id) && this.index.get(id).state === "QUEUED") {
      this.#end(id, { state: "FAILED", message: `it could not be started: ${reason}` });
    }
    this.#startFault = undefined;
    this.#schedule();
  }

  #environmentOf(id: string, added: NodeJS.ProcessEnv): RunnerEnvironment {
    const paths = this.index.paths(id);
    const submission = readSubmission(paths);
    return {
      cwd: rebased(submission.cwd, submission, this.services.root),
      env: { ...readEnvironment(paths), ...added },
    };
  }

  #newRun(record: JobRecord, environment: RunnerEnvironment, namesFromFile: readonly string[]): JobRun {
    const { clock, root, runners, changes } = this.services;
    const debugging = this.#debugging.get(record.id);
    // A job that a debugged program submitted may start after the debug session has ended, and then runs like any other.
    const hasOutlivedSession = !record.debug && debugging?.watch.ended.aborted;
    return new JobRun(record, this.index.paths(record.id), {
      ...environment,
      clock,
      root,
      flags: [`--root=${root}`],
      namesFromFile,
      debugging: hasOutlivedSession ? undefined : debugging,
      startRunner: (launch) => runners.start(launch),
      onProgress: () => changes.notify(),
    });
  }

  #finishAttempt(id: string, outcome: AttemptOutcome): void {
    const claim = this.#claims.get(id);
    this.#claims.delete(id);
    this.running.delete(id);
    this.#endOrRequeue(id, outcome);
    // After a crash, the folder tells only of an ending that the runner wrote undisturbed. Any other is saved at once.
    const { result, interrupted } = this.index.paths(id);
    if (!existsSync(result) || existsSync(interrupted)) void this.index.save();
    claim?.release();
    this.services.changes.notify();
  }

  #prepareSpareSoon(environment: RunnerEnvironment): void {
    const { clock, runners } = this.services;
    clock.after(SPARE_DELAY_MS, () => {
      if (this.isIdle && this.#mayStartJobs) runners.prepareSpare(environment);
    });
  }

  #endOrRequeue(id: string, outcome: AttemptOutcome, times?: RecoveredAttempt["times"]): void {
    const record = this.index.get(id);
    // A run for the debugger's sake is there to fail, and is not retried.
    const options = record.debug ? { ...record.options, retries: 0 } : record.options;
    const endedAtMs = times?.endedAtMs ?? this.services.clock.epochMs();
    const job = { ...historyOf(record), options, isOnCluster: false, endedAtMs };
    const next = concludeAttempt(this.index.paths(id), outcome, job);
    if (next.kind === "end") {
      this.#end(id, { ...next.ending, ...times });
      return;
    }
    this.services.events.add("restart", `Job ${id} ${next.note}`, rowId.job(id));
    this.#enqueue(this.index.update(id, { state: "QUEUED", ...next.history }));
  }

  #end(id: string, ending: JobEnding): void {
    this.#debugging.delete(id);
    this.#inLine.delete(id);
    this.#backoff.cancel(id);
    this.#passTurnOn(this.index.update(id, { endedAtMs: this.services.clock.epochMs(), ...ending }));
  }
}
