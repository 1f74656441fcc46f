import { closeSync, openSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import type { Clock } from "../../../base/clock";
import { ignore } from "../../../base/deferred";
import { writeFileAtomicSync } from "../../../storage/atomic-file";
import type { JobPaths } from "../../../storage/job-folder";
import type { Engine } from "../../cluster/engine";
import { isOver, type TaskState } from "../../cluster/providers/provider";
import type { JobRecord } from "../../store/records";
import { historyOf } from "../attempt-history";
import { concludeAttempt, discardAttemptFiles, NO_ACTIVITY, readActivity, withoutEnvironment } from "../job-files";
import type { JobIndex } from "../job-index";
import type { AttemptOutcome, JobEnding } from "../requeue-policy";
import { type AttemptStatus, readAttemptStatus, readSupervisorSettings } from "./cluster-files";
import { LogTunnelReader } from "./log-tunnel";

/**
 * A shared disk may show a file only some time after its writer has ended. This is how long the runtime waits for the
 * files of a task that the engine knows to have ended, and of a task of which the engine has no trace.
 */
const FILE_DELAY_MS = { known: 3000, forgotten: 60_000 };

const LOG_GONE = ' Its log has gone, perhaps with its node. A shared "folder" keeps results from that.';

/**
 * Follows one job on a cluster until the job has ended. The engine runs the job as a task, and a job that is submitted
 * anew gets another task. The job's folder tells how the job stands, and the engine only whether the task still lives.
 * So an ending in the folder counts for more than anything that the engine says.
 */
export class ClusterJob {
  activity = NO_ACTIVITY;
  /** What the engine last said of the job's task. */
  task: TaskState | undefined;
  readonly paths: JobPaths;
  /** Set while the log tunnel is being read. */
  #tunnelReading: AbortController | undefined;
  #taskGoneSinceMs: number | undefined;
  /** A job that is retried after its end gets another `ClusterJob`, and this one must then leave it alone. */
  #hasEnded = false;

  constructor(
    readonly id: string,
    private readonly index: JobIndex,
    private readonly clock: Clock,
    private readonly onChange: () => void,
  ) {
    this.paths = index.paths(id);
  }

  get record(): JobRecord {
    return this.index.get(this.id);
  }

  /** The engine's id for the job's task. A job without one has yet to be handed to the engine. */
  get engineId(): string | undefined {
    return this.record.cluster?.engineId;
  }

  get hasEnded(): boolean {
    return this.#hasEnded || !this.index.has(this.id) || this.record.endedAtMs !== null;
  }

  /** Records the job's new task or, given `undefined`, that its task is over and the job needs another. */
  setTask(engineId: string | undefined): void {
    this.#stopReadingTunnel();
    this.task = undefined;
    this.#taskGoneSinceMs = undefined;
    const { cluster, attempt } = this.record;
    if (!cluster) return;
    const formerTasks = engineId === undefined ? cluster.formerTasks + 1 : cluster.formerTasks;
    this.index.update(this.id, { cluster: { ...cluster, engineId, formerTasks, firstAttempt: attempt } });
  }

  /** Brings the record and the progress up to date with the job's folder, and gives the news that is there. */
  readFolder(): AttemptStatus | undefined {
    const news = this.hasEnded ? undefined : readAttemptStatus(this.paths);
    if (!news) return undefined;
    const { phase, attempt, startedAtMs } = news;
    const state = phase === "running" && this.engineId !== undefined ? "RUNNING" : "QUEUED";
    // A log tunnel that is read again from its start tells of earlier attempts first, and must not set the record back.
    const isNewer = attempt > this.record.attempt || (attempt === this.record.attempt && state !== this.record.state);
    if (news.phase === "ended") this.end(news.ending, { ...historyOf(news), startedAtMs, endedAtMs: news.endedAtMs });
    else if (isNewer) this.index.update(this.id, { ...historyOf(news), state, startedAtMs });

    const activity = state === "RUNNING" ? readActivity(this.paths) : NO_ACTIVITY;
    if (!isDeepStrictEqual(activity, this.activity)) this.onChange();
    this.activity = activity;
    return news;
  }

  /** Acts on what the engine says of the job's task. `task` is absent if the engine does not know the task. */
  async applyTaskState(engine: Engine, task: TaskState | undefined): Promise<void> {
    const { engineId = "" } = this;
    if (task?.detail !== this.task?.detail || task?.phase !== this.task?.phase) this.onChange();
    this.task = task;
    if (!task || isOver(task)) {
      await this.#afterTask(engine, engineId, task);
      return;
    }
    this.#taskGoneSinceMs = undefined;
    if (task.phase === "running") this.#readTunnel(engine, engineId);
  }

  /** Does nothing if the job has ended already. `facts` are what the supervisor has told of the job's attempts. */
  end(ending: JobEnding, facts: Partial<JobRecord> = {}): void {
    this.#stopReadingTunnel();
    if (this.hasEnded) return;
    this.#hasEnded = true;
    if (facts.startedAtMs) this.#createMissingLogs();
    this.index.update(this.id, { ...ending, endedAtMs: this.clock.epochMs(), ...facts });
  }

  /** Copies all of the job's files out of its task's log, and gives that log. Gives nothing for a job with a shared folder. */
  async readWholeTunnel(engine: Engine): Promise<string | undefined> {
    const { courier: logTunnel } = readSupervisorSettings(this.paths);
    const { engineId = "" } = this;
    this.#stopReadingTunnel();
    const output = logTunnel && (await engine.ask((provider) => provider.output(engineId)));
    if (logTunnel && output && !this.hasEnded) new LogTunnelReader(this.paths, logTunnel.mark).take(output);
    return output;
  }

  /** A job that has started has logs, but the log tunnel sends nothing for a log that is empty. */
  #createMissingLogs(): void {
    const { stdout, stderr } = this.paths;
    const logs = this.record.options.stderrToStdout ? [stdout] : [stdout, stderr];
    for (const log of logs) closeSync(openSync(log, "a", 0o600));
  }

  /** Ends or resubmits a job whose task is over. It is called at each poll for as long as files may still show up. */
  async #afterTask(engine: Engine, engineId: string, task: TaskState | undefined): Promise<void> {
    const { courier: logTunnel } = readSupervisorSettings(this.paths);
    const output = await this.readWholeTunnel(engine);
    const news = this.readFolder();
    if (this.hasEnded) return;

    const nowMs = this.clock.monotonicMs();
    this.#taskGoneSinceMs ??= nowMs;
    const isLogGone = output === "" && !/failed/i.test(task?.detail ?? "");
    const delayMs = task && !isLogGone ? FILE_DELAY_MS.known : FILE_DELAY_MS.forgotten;
    const isConclusive = Boolean(output) || task?.phase === "cancelled" || task?.phase === "lost";
    if (!isConclusive && nowMs - this.#taskGoneSinceMs < delayMs) return;

    if (task?.phase === "cancelled") {
      this.end({ state: "CANCELLED", message: `It was cancelled on "${engine.name}".` });
      return;
    }
    // A task that fails before its supervisor starts leaves the news of the task before it, which asked for this task.
    const hasAskedToRunAgain = news?.phase === "waiting" && news.attempt > (this.record.cluster?.firstAttempt ?? 1);
    const isTimeout = task?.phase === "timeout";
    const isLost = task?.phase === "lost" || (news?.phase === "running" && news.isEvicted === true);
    if (hasAskedToRunAgain || isLost || (isTimeout && news)) {
      // If the news still says `running`, the supervisor died with the task.
      if (news?.phase === "running") this.#conclude(news, { kind: isTimeout ? "timeout" : "preemption" });
      else this.#resubmit();
      return;
    }
    const isTunnelLine = (line: string): boolean => logTunnel !== undefined && line.includes(logTunnel.mark);
    const reason = await engine.explainEnd(engineId, task, isTunnelLine);
    const message = `it left no result: ${reason}${isLogGone ? LOG_GONE : ""}`;
    const ending: JobEnding = { state: "FAILED", message: withoutEnvironment(message, this.paths) };
    if (!this.#hasEnded) this.#conclude(news, { kind: "finished", ending });
  }

  /** Concludes an attempt in the place of a supervisor that has died or never started. The job ends, or runs again. */
  #conclude(news: AttemptStatus | undefined, outcome: AttemptOutcome): void {
    const { record } = this;
    const job = { ...historyOf(news ?? record), options: record.options, isOnCluster: true };
    const next = concludeAttempt(this.paths, outcome, { ...job, endedAtMs: this.clock.epochMs() });
    if (next.kind === "end") {
      this.end(next.ending);
      return;
    }
    const { host = "", startedAtMs = null } = news ?? {};
    const waiting: AttemptStatus = { phase: "waiting", ...next.history, host, startedAtMs };
    writeFileAtomicSync(this.paths.news, JSON.stringify(waiting));
    this.#resubmit();
  }

  /** Has the queue hand the job to the engine anew. */
  #resubmit(): void {
    // A log tunnel may have brought a failure that the supervisor then took for a pre-emption.
    discardAttemptFiles(this.paths);
    this.setTask(undefined);
    this.readFolder();
  }

  /** Begins to copy the job's files out of its log as they come, if the job has a log tunnel. */
  #readTunnel({ provider }: Engine, engineId: string): void {
    if (this.#tunnelReading) return;
    const { courier: logTunnel } = readSupervisorSettings(this.paths);
    if (!logTunnel) return;
    const reader = new LogTunnelReader(this.paths, logTunnel.mark);
    const reading = new AbortController();
    this.#tunnelReading = reading;
    const take = (text: string): void => {
      try {
        if (!reading.signal.aborted) reader.take(text);
      } catch {
        // Nothing is lost, because the whole log is read once more when the task is over.
        reading.abort();
      }
    };
    void provider
      .follow?.(engineId, take, reading.signal)
      .catch(ignore)
      .finally(() => {
        if (this.#tunnelReading === reading) this.#stopReadingTunnel();
      });
  }

  #stopReadingTunnel(): void {
    this.#tunnelReading?.abort();
    this.#tunnelReading = undefined;
  }
}
