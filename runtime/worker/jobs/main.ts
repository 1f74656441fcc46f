import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { ignore } from "../../base/deferred";
import type { Scrubber } from "../../base/secrets";
import type { ClusterType } from "../../contracts/cluster/status";
import { jobOptions } from "../../contracts/jobs/options";
import { type JobRunnerApi, SUPERVISOR_FD } from "../../contracts/worker";
import { answerFrom, Peer } from "../../rpc/peer";
import { jobPaths, readSubmission } from "../../storage/job-folder";
import { Workspace } from "../../storage/workspace";
import { becomeHost } from "../become-host";
import { endWithLock, endWithSupervisor } from "../end-with-supervisor";
import { closeInspector, openInspector } from "../inspector";
import { JobRunner } from "./runner";
import { awaitArguments } from "./spare";
import type { ThrowRecorder } from "./throw-recorder";

// The runner: the program that runs one attempt of a job.
//
//   job.js <job folder> [--root FOLDER] [--attempt N] [--supervised] [--kill-at EPOCH_MS] [--debug]
//          [--mask VARIABLE]... [--cluster TYPE --preempt-signal NAME]
//   job.js --spare
//
// A job is a folder: with none of the options, the runner needs neither a runtime nor a supervisor. A spare runner waits
// to be given the arguments of the first form on its input.

// The arguments are taken out of `process.argv`, where the job's own code might take them for its own.
const given = process.argv.splice(2);
const { values: flags, positionals } = parseArgs({
  args: given[0] === "--spare" ? awaitArguments() : given,
  allowPositionals: true,
  options: {
    root: { type: "string" },
    attempt: { type: "string" },
    supervised: { type: "boolean" },
    "kill-at": { type: "string" },
    mask: { type: "string", multiple: true },
    debug: { type: "boolean" },
    cluster: { type: "string" },
    // On this machine the signal is always SIGUSR2, because Node keeps SIGUSR1 for its inspector.
    "preempt-signal": { type: "string", default: "SIGUSR2" },
  },
});
const cluster = flags.cluster as ClusterType | undefined;
const folderPaths = jobPaths(resolve(positionals[0] ?? "."));
const paths = cluster ? { ...folderPaths, bundle: folderPaths.portable } : folderPaths;
const stored = readSubmission(paths);
const submission = { ...stored, root: flags.root ?? stored.root };
// On a shared disk, a node could find the runtime's address in the state folder. That address is a loopback one, and
// would lead to a port of the node's own. So on a cluster, the job's folder stands in for the state folder.
const stateFolder = cluster ? paths.folder : resolve(paths.folder, "..", "..");
const home = new Workspace(submission.root, stateFolder);
// A job on a cluster outlives the runtime, and so does one that is run by hand.
if (flags.supervised && !cluster) endWithLock(stateFolder);
const runner = new JobRunner(paths, submission, {
  attempt: Number(flags.attempt ?? 1),
  cluster,
  isSupervised: flags.supervised ?? false,
  namesFromFile: flags.mask ?? [],
  killAtMs: Number(flags["kill-at"] ?? Infinity),
});
becomeHost({ kind: "job", home, job: runner.job });

const api: JobRunnerApi = { warn: (warning, leftMs) => runner.warn(warning, leftMs), closeInspector };
const supervisor = flags.supervised
  ? new Peer({ fd: SUPERVISOR_FD }, { onCall: answerFrom(api), onClose: endWithSupervisor, quietWhenIdle: true })
  : undefined;
if (process.platform !== "win32") process.on(flags["preempt-signal"], () => void runner.preempt());
// Slurm sends SIGTERM to all of a job's processes. The supervisor then either warns or cancels this runner.
if (cluster) process.on("SIGTERM", ignore);

runner.start(prepareInspection);

/** Waits for the debugger, or else starts to record throws. Gives the recorder, or the reason why there is none. */
async function prepareInspection(scrubber: Scrubber): Promise<ThrowRecorder | string> {
  // The recorder is off under a debugger, where its pausing on every throw would stop the process.
  if (flags.debug) {
    await supervisor?.request("awaitDebugger", await openInspector());
    return "it ran under a debugger";
  }
  const { captureLocals } = jobOptions.withDefaults(submission);
  if (!captureLocals) return '"captureLocals" was off';
  // The same goes for a debugger that attaches by other means than Troupe's.
  if (process.env.VSCODE_INSPECTOR_OPTIONS || process.env.NODE_OPTIONS?.includes("--inspect")) {
    return "its environment asks for a debugger";
  }
  if (!process.features.inspector) return "this Node has no inspector";
  const { ThrowRecorder } = await import("./throw-recorder");
  return new ThrowRecorder(paths.bundle, scrubber);
}
