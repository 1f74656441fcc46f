import { execFile } from "node:child_process";
import { copyFileSync, cpSync, existsSync, symlinkSync } from "node:fs";
import { hostname } from "node:os";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { type Clock, sleep, systemClock } from "../../../base/clock";
import { ignore } from "../../../base/deferred";
import { STOP_SIGNALS } from "../../../contracts/jobs/stop-signals";
import { makeSocketFolder } from "../../../rpc/socket-folder";
import { writeFileAtomicSync } from "../../../storage/atomic-file";
import { jobPaths, type JobPaths, readEnvironment, readSubmission } from "../../../storage/job-folder";
import { learnSecrets } from "../../../storage/known-secrets";
import { LAUNCHED_VARIABLE } from "../../cluster/providers/launch-script";
import { Reaper } from "../../workers/reaper";
import { backoffLeftMs, historyOf } from "../attempt-history";
import { addToLog, concludeAttempt, readUnattendedEnding } from "../job-files";
import { JobRun } from "../job-run";
import type { AttemptOutcome } from "../requeue-policy";
import { spawnRunner, START_RETRY_MS, startFaultOf } from "../runner-process";
import {
  type AttemptStatus,
  readAttemptStatus,
  readSupervisorSettings,
  type SupervisorSettings,
} from "./cluster-files";
import { LogTunnel } from "./log-tunnel";

/** How long a pre-empted job has for its checkpoint. Slurm kills 30 s after its SIGTERM, unless it is set otherwise. */
const PREEMPTION_MS = 25_000;
/** The supervisor must have asked for a requeue by the time that Slurm's own limit comes. */
const SLURM_MARGIN_MS = 5000;
/** How long Slurm has to answer a request to requeue, and then to end the task. */
const SLURM_REQUEUE_MS = 60_000;
/** For a longer wait after a failure, the job gives up its place on the node, and the runtime submits it again. */
const MAX_BACKOFF_ON_NODE_MS = 60_000;
const BACKOFF_CHECK_MS = 100;

/**
 * Supervises one job on a cluster's node, and then ends the process. `folderOrId` is the job's shared folder or, where
 * no folder is shared, the job's id, under which its inputs lie beside this program.
 */
export async function runJobSupervisor(folderOrId: string): Promise<void> {
  const scratch = makeSocketFolder();
  const reaper = new Reaper(scratch);
  const isShared = folderOrId.startsWith("/");
  const paths = jobPaths(isShared ? folderOrId : join(scratch, "job"));
  if (!isShared) unpackInputs(folderOrId, paths);
  const supervisor = new JobSupervisor(paths, readSupervisorSettings(paths), reaper, systemClock);
  process.exit(await supervisor.run());
}

/** The jobs of one launch share the folder that was uploaded, and each needs a folder of its own to write to. */
function unpackInputs(id: string, paths: JobPaths): void {
  cpSync(join(__dirname, "jobs", id), paths.folder, { recursive: true });
  const code = join(__dirname, "code", readSubmission(paths).code.bundle);
  for (const suffix of ["", ".map"]) copyFileSync(code + suffix, paths.portable + suffix);
  for (const path of [paths.values, paths.inputs]) {
    const shared = join(__dirname, basename(path));
    if (existsSync(shared)) symlinkSync(shared, path);
  }
}

/**
 * Does for one job on a node what the local queue does in the runtime, with the same `JobRun` and the same policy: it
 * runs the job's attempts, keeps their time limit, and has the job run again. It needs no runtime. It tells how the job
 * stands by writing news into the job's folder, and where that folder is not shared, a `LogTunnel` copies the folder's
 * changes into Ray's log.
 */
class JobSupervisor {
  readonly #logTunnel: LogTunnel | undefined;
  #run: JobRun | undefined;
  /** Whether the engine is ending this task. */
  #isEvicted = false;
  /** What a signal has asked of the present attempt, which may have no runner yet. */
  #interruption: "cancellation" | "preemption" | undefined;
  #news: AttemptStatus | undefined;

  constructor(
    private readonly paths: JobPaths,
    private readonly briefing: SupervisorSettings,
    private readonly reaper: Reaper,
    private readonly clock: Clock,
  ) {
    this.#logTunnel = briefing.courier && new LogTunnel(paths, briefing.courier, clock);
    learnSecrets(briefing.fromEnvFile, { all: true });
    for (const signal of new Set([...STOP_SIGNALS, briefing.preemptSignal])) {
      process.on(signal, () => this.#onSignal(signal));
    }
  }

  /** Gives the exit code. */
  async run(): Promise<number> {
    let news = this.#newsAtStart();
    if (news.phase === "ended") this.#publish(news);
    while (news.phase === "waiting" && !existsSync(this.paths.cancel)) {
      const startedAtMs = news.startedAtMs ?? this.clock.epochMs();
      const running: AttemptStatus = { ...news, phase: "running", host: hostname(), startedAtMs };
      this.#publish(running);
      const outcome = await this.#runAttempt(running.attempt);
      news = this.#newsAfter(running, outcome);
      this.#publish(news);
      if (news.phase !== "waiting") break;
      const isBackoffOver = await this.#waitOutBackoff(news);
      if (!isBackoffOver || this.#isEvicted) return 1;
      // On Slurm, a time limit is the task's, and a pre-emption is a request to leave the node.
      const needsNewTask = outcome.kind !== "finished" || this.briefing.options.timeoutMin !== undefined;
      if (this.briefing.type === "slurm" && needsNewTask) {
        await requeueOnSlurm(this.clock);
        return 1;
      }
    }
    return news.phase === "ended" && news.ending.state === "DONE" ? 0 : 1;
  }

  /** Says whether the job's next attempt may start. It may not if the wait is too long for a node, or a signal has come. */
  async #waitOutBackoff(news: AttemptStatus): Promise<boolean> {
    this.#run = undefined;
    const leftMs = (): number => backoffLeftMs(news, this.clock.epochMs());
    while (leftMs() > 0) {
      if (leftMs() > MAX_BACKOFF_ON_NODE_MS || this.#interruption) return false;
      await sleep(this.clock, Math.min(leftMs(), BACKOFF_CHECK_MS));
    }
    return this.#interruption !== "cancellation";
  }

  #newsAtStart(): AttemptStatus {
    const news = readAttemptStatus(this.paths);
    if (!news) return { phase: "waiting", ...this.briefing.history, host: "", startedAtMs: null };
    // News of a running attempt is left when a node fails and the engine starts the same task again by itself.
    if (news.phase !== "running") return news;
    const ending = readUnattendedEnding(this.paths, readSubmission(this.paths).root);
    return this.#newsAfter(news, ending ? { kind: "finished", ending } : { kind: "preemption" });
  }

  #onSignal(signal: NodeJS.Signals): void {
    // Ray is told to cancel with SIGINT. Other engines cancel and pre-empt with one signal, so the runtime leaves a marker.
    if (existsSync(this.paths.cancel) || (signal === "SIGINT" && this.briefing.type === "ray")) {
      this.#interruption = "cancellation";
      void this.#run?.cancel();
      return;
    }
    this.#interruption ??= "preemption";
    void this.#run?.preempt(PREEMPTION_MS);
    if (!STOP_SIGNALS.includes(signal)) return;
    this.#isEvicted = true;
    if (this.#news?.phase === "running") this.#publish({ ...this.#news, isEvicted: true });
  }

  /** Waits out a passing shortage on the node, unless a signal comes meanwhile. */
  async #runAttempt(attempt: number): Promise<AttemptOutcome> {
    this.#interruption = undefined;
    this.#run = undefined;
    for (let tries = 1; ; tries++) {
      try {
        this.#run = this.#startRun(attempt);
        return await this.#run.ended;
      } catch (error) {
        const { reason, isPassing } = await startFaultOf(error);
        const message = `it could not be started: ${reason}`;
        if (!isPassing) return { kind: "finished", ending: { state: "FAILED", message }, isFinal: true };
        if (tries === 1) addToLog(this.paths, this.briefing.options, `The job waits, because ${message}`);
      }
      await sleep(this.clock, START_RETRY_MS);
      const outcome = this.#outcomeWithoutRunner();
      if (outcome) return outcome;
    }
  }

  #outcomeWithoutRunner(): AttemptOutcome | undefined {
    if (this.#interruption === "cancellation") return { kind: "finished", ending: { state: "CANCELLED", message: "" } };
    return this.#interruption && { kind: "preemption" };
  }

  #startRun(attempt: number): JobRun {
    const { paths, clock } = this;
    const { id, code, root } = readSubmission(paths);
    const { options, type, preemptSignal, fromEnvFile } = this.briefing;
    // The engines other than Ray have started this process in the submitter's environment.
    const submitted = type === "ray" ? readEnvironment(paths) : {};
    return new JobRun({ id, code, options, attempt, debug: false }, paths, {
      clock,
      root,
      cwd: process.cwd(),
      env: { ...process.env, ...submitted, ...fromEnvFile },
      namesFromFile: Object.keys(fromEnvFile),
      flags: [`--cluster=${type}`, `--preempt-signal=${preemptSignal}`],
      engineLimitMs: type === "slurm" ? this.#timeLeftOnSlurmMs() : Infinity,
      startRunner: (launch) => spawnRunner(launch, this.reaper),
      onProgress: ignore,
    });
  }

  /** Slurm's limit is in whole minutes, and runs from the start of the script, so the time of `setup` counts. */
  #timeLeftOnSlurmMs(): number {
    const limitMs = 60_000 * Math.ceil(this.briefing.options.timeoutMin ?? Infinity);
    const spentMs = this.clock.epochMs() - 1000 * Number(process.env[LAUNCHED_VARIABLE]);
    return limitMs - spentMs - SLURM_MARGIN_MS;
  }

  #newsAfter(running: AttemptStatus, outcome: AttemptOutcome): AttemptStatus {
    const { host, startedAtMs } = running;
    const { options } = this.briefing;
    const history = historyOf(running);
    const endedAtMs = this.clock.epochMs();
    const next = concludeAttempt(this.paths, outcome, { ...history, options, isOnCluster: true, endedAtMs });
    if (next.kind !== "end") return { phase: "waiting", ...next.history, host, startedAtMs };
    const ending = this.#logTunnel?.oversizedResult() ?? next.ending;
    return { ...history, host, startedAtMs, phase: "ended", ending, endedAtMs };
  }

  #publish(news: AttemptStatus): void {
    this.#news = news;
    writeFileAtomicSync(this.paths.news, JSON.stringify(news));
    this.#logTunnel?.flush();
  }
}

/** Has Slurm end this task and queue it again. If Slurm will not, the runtime submits the job anew after its next poll. */
async function requeueOnSlurm(clock: Clock): Promise<void> {
  const { SLURM_ARRAY_JOB_ID: arrayId, SLURM_ARRAY_TASK_ID: index = "", SLURM_JOB_ID: jobId = "" } = process.env;
  const id = arrayId === undefined ? jobId : `${arrayId}_${index}`;
  // Slurm's signal is to end this process at once.
  for (const signal of STOP_SIGNALS) process.removeAllListeners(signal);
  try {
    await promisify(execFile)("scontrol", ["requeue", id], { timeout: SLURM_REQUEUE_MS });
  } catch {
    return;
  }
  await sleep(clock, SLURM_REQUEUE_MS);
}
