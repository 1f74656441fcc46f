import { closeSync, openSync } from "node:fs";
import { programPath } from "../../contracts/programs";
import type { JobRunnerApi, JobSupervisorApi } from "../../contracts/worker";
import { answerFrom, Peer } from "../../rpc/peer";
import type { JobPaths } from "../../storage/job-folder";
import { Child, type ProcessExit } from "../workers/child";
import type { Reaper } from "../workers/reaper";

/** A process of `job.js`, which runs one attempt of a job. */
export interface RunnerProcess extends JobRunnerApi {
  readonly pid: number | null;
  readonly exited: Promise<ProcessExit>;
  /** Signals the runner and every process that the job has started. The default signal is `SIGKILL`. */
  kill(signal?: NodeJS.Signals): void;
}

/** The working folder and the variables of a runner. Node reads both as it starts, so neither can be given later. */
export interface RunnerEnvironment {
  readonly cwd: string;
  readonly env: NodeJS.ProcessEnv;
}

export interface RunnerLaunch extends RunnerEnvironment {
  readonly args: readonly string[];
  readonly paths: JobPaths;
  readonly stderrToStdout: boolean;
  /** Answers the runner's requests. */
  readonly supervisor: JobSupervisorApi;
}

/** Starts a runner, whose output is appended to the job's logs. Throws if the system refuses. */
export function spawnRunner(launch: RunnerLaunch, reaper: Reaper): RunnerProcess {
  const { args, cwd, env, paths } = launch;
  const stdout = openSync(paths.stdout, "a", 0o600);
  const stderr = openSync(launch.stderrToStdout ? paths.stdout : paths.stderr, "a", 0o600);
  try {
    const child = new Child({ args: [programPath("job"), ...args], cwd, env, output: [stdout, stderr] }, reaper);
    return connectRunner(child, launch.supervisor);
  } finally {
    closeSync(stdout);
    closeSync(stderr);
  }
}

/** Begins to talk to a runner over its pipe. */
export function connectRunner(child: Child, supervisor: JobSupervisorApi): RunnerProcess {
  const peer = new Peer({ stream: child.pipe }, { onCall: answerFrom(supervisor) });
  return {
    pid: child.pid,
    exited: child.exited,
    kill: (signal) => child.kill(signal),
    warn: (warning) => peer.request("warn", warning) as Promise<boolean>,
    closeInspector: () => peer.request("closeInspector") as Promise<void>,
  };
}
