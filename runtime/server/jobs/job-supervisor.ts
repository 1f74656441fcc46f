import { execFile } from "node:child_process";
import { copyFileSync, cpSync, existsSync, rmSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { ignore } from "../../base/deferred";
import { writeFileAtomicSync } from "../../storage/atomic-file";
import { jobPaths, type JobPaths, readEnvironment, readSubmission } from "../../storage/job-folder";
import { LAUNCHED_VARIABLE } from "../cluster/providers/launch-script";
import { Reaper, socketFolder } from "../workers/reaper";
import { type AttemptNews, type Briefing, readBriefing, readNews } from "./cluster/cluster-files";
import { LogTunnel } from "./cluster/log-tunnel";
import { noteRequeue } from "./job-files";
import { type AttemptEnding, JobRun } from "./job-run";
import { nextAttempt, refusalAfterPreemption } from "./requeue-policy";

/** Slurm kills 30 s after its SIGTERM, unless it is set otherwise. */
const PREEMPTION_MS = 25_000;
/** The keeper must have asked for a requeue by the time that Slurm's own limit comes. */
const SLURM_MARGIN_MS = 5000;
/** An engine signals all of a job's processes in turn, so the runner may be gone before the keeper has heard. */
const SIGNAL_LAG_MS = 200;
const REQUEUE_MS = 60_000;

/**
 * Does on a node what the runtime's queue does at home: it runs a job's attempts, keeps their time limit, and has the job
 * run again. `given` is the job's shared folder or, where there is none, the name of its inputs beside this program.
 */
export async function runJobSupervisor(given: string): Promise<void> {
  const scratch = socketFolder();
  const reaper = new Reaper(scratch);
  const isShared = given.startsWith("/");
  const paths = jobPaths(isShared ? given : join(scratch, "job"));
  if (!isShared) unpack(join(__dirname, "jobs", given), paths);
  const briefing = readBriefing(paths);
  const logTunnel = briefing.courier && new LogTunnel(paths, briefing.courier);
  process.exit(await new JobSupervisor(paths, briefing, reaper, logTunnel).run());
}

/** Jobs from one package share its folder, and each needs one of its own. */
function unpack(inputs: string, paths: JobPaths): void {
  cpSync(inputs, paths.folder, { recursive: true });
  const code = join(__dirname, "code", readSubmission(paths).code.bundle);
  for (const suffix of ["", ".map"]) copyFileSync(code + suffix, paths.portable + suffix);
}

class JobSupervisor {
  #run: JobRun | undefined;
  /** Whether the engine is ending this task. */
  #isEvicted = false;

  constructor(
    private readonly paths: JobPaths,
    private readonly briefing: Briefing,
    private readonly reaper: Reaper,
    private readonly logTunnel: LogTunnel | undefined,
  ) {
    const preempt = (): void =>
      void (existsSync(paths.cancel) ? this.#run?.cancel() : this.#run?.preempt(PREEMPTION_MS));
    process.on("SIGINT", () => void this.#run?.cancel());
    process.on(briefing.preemptSignal, preempt);
    process.on("SIGTERM", () => {
      this.#isEvicted = true;
      preempt();
    });
  }

  /** Gives the exit code. */
  async run(): Promise<number> {
    const { paths, briefing } = this;
    let news = readNews(paths) ?? { phase: "waiting", attempt: 1, timeouts: 0, host: "", startedAtMs: Date.now() };
    // The engine has started it again after its node failed.
    if (news.phase === "running") news = this.#following(news, { requeue: "preemption" });
    while (news.phase === "waiting" && !existsSync(paths.cancel)) {
      news = this.#tell({ ...news, phase: "running", host: hostname() });
      news = this.#tell(this.#following(news, await this.#attempt(news)));
      if (news.phase === "waiting" && this.#isEvicted) return 1;
      if (news.phase === "waiting" && briefing.type === "slurm") return requeueOnSlurm();
    }
    return news.phase === "ended" && news.ending.state === "DONE" ? 0 : 1;
  }

  async #attempt({ attempt, timeouts }: AttemptNews): Promise<AttemptEnding> {
    const { paths, briefing } = this;
    const { id, code, root } = readSubmission(paths);
    const { options, type, preemptSignal } = briefing;
    const spentMs = Date.now() - 1000 * Number(process.env[LAUNCHED_VARIABLE]);
    const allowedMs = 60_000 * Math.ceil(options.timeoutMin ?? Infinity) - spentMs - SLURM_MARGIN_MS;
    this.#run = new JobRun({ id, code, options, attempt, timeouts, debug: false }, paths, {
      root,
      reaper: this.reaper,
      cwd: process.cwd(),
      onProgress: ignore,
      // Other engines have started this process in the submitter's environment.
      env: type === "ray" ? { ...process.env, ...readEnvironment(paths) } : process.env,
      flags: [`--cluster=${type}`, `--preempt-signal=${preemptSignal}`],
      mostMs: type === "slurm" ? allowedMs : Infinity,
    });
    const ending = await this.#run.ended;
    if (!("state" in ending) || ending.state !== "FAILED") return ending;
    await sleep(SIGNAL_LAG_MS);
    if (!this.#isEvicted) return ending;
    // The same signal has ended the job's children, which is no fault of the job's.
    for (const path of [paths.result, paths.report]) rmSync(path, { force: true });
    return { requeue: "preemption" };
  }

  #following(news: AttemptNews, outcome: AttemptEnding): AttemptNews {
    const { attempt, host, startedAtMs } = news;
    const ending = "requeue" in outcome ? refusalAfterPreemption(attempt) : (this.logTunnel?.refusal() ?? outcome);
    if (ending) return { ...news, phase: "ended", ending, endedAtMs: Date.now() };
    const why = "requeue" in outcome ? outcome.requeue : "preemption";
    noteRequeue(this.paths, this.briefing.options, why);
    return { phase: "waiting", ...nextAttempt(news, why), host, startedAtMs };
  }

  #tell(news: AttemptNews): AttemptNews {
    writeFileAtomicSync(this.paths.news, JSON.stringify(news));
    this.logTunnel?.flush();
    return news;
  }
}

/** Slurm ends this task and queues it again. If it will not, the runtime submits the job anew when it next looks. */
async function requeueOnSlurm(): Promise<number> {
  const { SLURM_ARRAY_JOB_ID: array, SLURM_ARRAY_TASK_ID: index = "", SLURM_JOB_ID: single = "" } = process.env;
  process.removeAllListeners("SIGTERM");
  const id = array === undefined ? single : `${array}_${index}`;
  await promisify(execFile)("scontrol", ["requeue", id], { timeout: REQUEUE_MS }).then(() => sleep(REQUEUE_MS), ignore);
  return 1;
}
