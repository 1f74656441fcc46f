import { closeSync, openSync } from "node:fs";
import { isPassingFault } from "../../base/system-errors";
import { messageOf } from "../../base/thrown";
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
  const output: number[] = [];
  try {
    output.push(openSync(paths.stdout, "a", 0o600));
    output.push(openSync(launch.stderrToStdout ? paths.stdout : paths.stderr, "a", 0o600));
    const options = { args: [programPath("job"), ...args], cwd, env, output: output as [number, number] };
    const child = new Child(options, reaper);
    if (child.pid === null) throw new SpawnFailure(child.exited);
    return connectRunner(child, launch.supervisor);
  } finally {
    for (const descriptor of output) closeSync(descriptor);
  }
}

/** How long after a passing fault the start of a runner is tried again. */
export const START_RETRY_MS = 1000;

/** The system has refused a process. It tells why only a moment later. */
class SpawnFailure extends Error {
  constructor(readonly exited: Promise<ProcessExit>) {
    super("The system could not start another process.");
  }
}

/** Why a runner could not be started. */
export interface StartFault {
  readonly reason: string;
  /** Whether the system is only short of descriptors, processes, memory or room on the disk for now. */
  readonly isPassing: boolean;
}

/** Explains anything that the start of an attempt has thrown. */
export async function startFaultOf(error: unknown): Promise<StartFault> {
  if (!(error instanceof SpawnFailure)) {
    return { reason: messageOf(error), isPassing: isPassingFault(error) };
  }
  const { description, isShortage = false } = await error.exited;
  return { reason: `its process ${description}.`, isPassing: isShortage };
}

/** Begins to talk to a runner over its pipe. */
export function connectRunner(child: Child, supervisor: JobSupervisorApi): RunnerProcess {
  const peer = new Peer({ stream: child.pipe }, { onCall: answerFrom(supervisor) });
  return {
    pid: child.pid,
    exited: child.exited,
    kill: (signal) => child.kill(signal),
    warn: (warning, leftMs) => peer.request("warn", warning, leftMs) as Promise<boolean>,
    closeInspector: () => peer.request("closeInspector") as Promise<void>,
  };
}
