import { closeSync, existsSync, openSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { ignore } from "../../../base/deferred";
import type { JobProgress } from "../../../contracts/jobs/status";
import { writeFileAtomicSync } from "../../../storage/atomic-file";
import type { JobPaths } from "../../../storage/job-folder";
import type { Engine } from "../../cluster/engine";
import { isOver, type TaskState } from "../../cluster/providers/provider";
import type { JobRecord } from "../../store/records";
import { type JobEnding, noteRequeue, readProgress, withoutEnvironment } from "../job-files";
import type { JobIndex } from "../job-index";
import { nextAttempt, refusalAfterPreemption, refusalAfterTimeout } from "../requeue-policy";
import { type AttemptNews, readBriefing, readNews } from "./cluster-files";
import { LogTunnelReader } from "./log-tunnel";

/** A shared disk may show a file this long after its writer has ended. */
const SETTLE_MS = { known: 3000, forgotten: 60_000 };

const LOG_GONE = ' Its log has gone, perhaps with its node. A shared "folder" keeps results from that.';

/** Follows one job that has not ended on its cluster. Its folder tells how it stands, and the engine whether it still lives. */
export class ClusterJob {
  progress: JobProgress | null = null;
  /** As the engine last gave it. */
  task: TaskState | undefined;
  readonly paths: JobPaths;
  #following: AbortController | undefined;
  #goneSinceMs: number | undefined;

  constructor(
    readonly id: string,
    private readonly index: JobIndex,
    private readonly changed: () => void,
  ) {
    this.paths = index.paths(id);
  }

  get record(): JobRecord {
    return this.index.get(this.id);
  }

  get engineId(): string | undefined {
    return this.record.cluster?.engineId;
  }

  set engineId(engineId: string | undefined) {
    this.stopFollowing();
    this.task = this.#goneSinceMs = undefined;
    const { cluster, attempt: firstAttempt } = this.record;
    const formerTasks = (cluster?.formerTasks ?? 0) + Number(engineId === undefined);
    this.index.update(this.id, { cluster: cluster && { ...cluster, engineId, formerTasks, firstAttempt } });
  }

  get hasEnded(): boolean {
    return !this.index.has(this.id) || this.record.endedAtMs !== null;
  }

  /** Takes note of what its folder says. */
  look(): AttemptNews | undefined {
    const news = this.hasEnded ? undefined : readNews(this.paths);
    if (!news) return undefined;
    const { phase, attempt, timeouts, startedAtMs } = news;
    const state = phase === "running" && this.engineId !== undefined ? "RUNNING" : "QUEUED";
    // A log that is read again from its start tells of earlier attempts first.
    const isNews = attempt > this.record.attempt || (attempt === this.record.attempt && state !== this.record.state);
    if (news.phase === "ended") this.end(news.ending, { attempt, timeouts, startedAtMs, endedAtMs: news.endedAtMs });
    else if (isNews) this.index.update(this.id, { state, attempt, timeouts, startedAtMs });
    const progress = state === "RUNNING" ? readProgress(this.paths) : null;
    if (!isDeepStrictEqual(progress, this.progress)) this.changed();
    this.progress = progress;
    return news;
  }

  /** Acts on what the engine says of it, where `task` is absent if the engine does not know it. */
  async hear(engine: Engine, task: TaskState | undefined): Promise<void> {
    const { engineId = "" } = this;
    if (task?.detail !== this.task?.detail || task?.phase !== this.task?.phase) this.changed();
    this.task = task;
    if (task && !isOver(task)) {
      this.#goneSinceMs = undefined;
      return task.phase === "running" ? this.#follow(engine, engineId) : undefined;
    }
    const { courier: logTunnel } = readBriefing(this.paths);
    this.stopFollowing();
    const output = logTunnel && (await engine.ask((provider) => provider.output(engineId)));
    if (logTunnel && output) new LogTunnelReader(this.paths, logTunnel.mark).take(output);
    const news = this.look();
    const waitedMs = performance.now() - (this.#goneSinceMs ??= performance.now());
    const isClear = Boolean(output) || task?.phase === "cancelled" || task?.phase === "lost";
    const isLogGone = output === "" && !/failed/i.test(task?.detail ?? "");
    if (this.hasEnded || (!isClear && waitedMs < (task && !isLogGone ? SETTLE_MS.known : SETTLE_MS.forgotten))) return;

    if (task?.phase === "cancelled") {
      return this.end({ state: "CANCELLED", message: `It was cancelled on "${engine.name}".` });
    }
    // A task that fails before its keeper starts finds the news of the one before, and must not be taken for that one.
    const hasLeftInOrder = news?.phase === "waiting" && news.attempt > (this.record.cluster?.firstAttempt ?? 1);
    if (hasLeftInOrder || task?.phase === "lost" || (task?.phase === "timeout" && news)) {
      return this.#again(news, task?.phase === "timeout");
    }
    const why = await engine.postMortem(
      engineId,
      task,
      (line) => logTunnel !== undefined && line.includes(logTunnel.mark),
    );
    this.end({
      state: "FAILED",
      message: withoutEnvironment(`it left no result: ${why}${isLogGone ? LOG_GONE : ""}`, this.paths),
    });
  }

  end(ending: JobEnding, facts: Partial<JobRecord> = {}): void {
    this.stopFollowing();
    if (this.hasEnded) return;
    // An empty log does not travel.
    const logs = [this.paths.stdout, ...(this.record.options.stderrToStdout ? [] : [this.paths.stderr])];
    if (facts.startedAtMs) for (const log of logs) closeSync(openSync(log, "a", 0o600));
    this.index.update(this.id, { ...ending, endedAtMs: Date.now(), ...facts });
  }

  stopFollowing(): void {
    this.#following?.abort();
    this.#following = undefined;
  }

  /** Has it submitted anew, after the engine has ended an attempt that its keeper could not account for. */
  #again(news: AttemptNews | undefined, isTimeout: boolean): void {
    const { paths, record } = this;
    if (news?.phase === "running") {
      const timedOut = {
        timeouts: news.timeouts,
        hasCheckpoint: existsSync(paths.checkpoint),
        isCheckpointable: undefined,
      };
      const message = isTimeout ? refusalAfterTimeout(timedOut, record.options) : undefined;
      const ending =
        message === undefined ? refusalAfterPreemption(news.attempt) : ({ state: "TIMEOUT", message } as const);
      if (ending) return this.end(ending);
      const why = isTimeout ? "timeout" : "preemption";
      noteRequeue(paths, record.options, why);
      writeFileAtomicSync(paths.news, JSON.stringify({ ...news, phase: "waiting", ...nextAttempt(news, why) }));
    }
    this.engineId = undefined;
    this.look();
  }

  #follow({ provider }: Engine, engineId: string): void {
    const logTunnel = this.#following ? undefined : readBriefing(this.paths).courier;
    if (!logTunnel) return;
    const recipient = new LogTunnelReader(this.paths, logTunnel.mark);
    const following = (this.#following = new AbortController());
    const take = (text: string): void => {
      try {
        if (!following.signal.aborted) recipient.take(text);
      } catch {
        // The whole log is read once more when the job has ended.
        following.abort();
      }
    };
    void provider
      .follow?.(engineId, take, following.signal)
      .catch(ignore)
      .finally(() => this.#following === following && this.stopFollowing());
  }
}
