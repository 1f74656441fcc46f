import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { ignore } from "../../base/deferred";
import type { ClusterType } from "../../contracts/cluster/status";
import { type JobRunnerApi, SUPERVISOR_FD } from "../../contracts/worker";
import { answerFrom, Peer } from "../../rpc/peer";
import { jobPaths, readSubmission } from "../../storage/job-folder";
import { Workspace } from "../../storage/workspace";
import { closeInspector, openInspector } from "../inspection";
import { becomeHost } from "../loader";
import { endWithOwner } from "../owner";
import { JobRunner } from "./runner";
import { awaitArguments } from "./spare";

// Usage: job.js <job folder> [--root FOLDER] [--attempt N] [--supervised] [--debug] [--cluster TYPE --preempt-signal NAME].
// With none of the options it needs no runtime and no keeper. With --spare first, it waits to be told all of these.
const given = process.argv.splice(2);
const { values: flags, positionals } = parseArgs({
  args: given[0] === "--spare" ? awaitArguments() : given,
  allowPositionals: true,
  options: {
    root: { type: "string" },
    attempt: { type: "string" },
    supervised: { type: "boolean" },
    debug: { type: "boolean" },
    cluster: { type: "string" },
    "preempt-signal": { type: "string", default: "SIGUSR2" },
  },
});
const cluster = flags.cluster as ClusterType | undefined;
const own = jobPaths(resolve(positionals[0] ?? "."));
const paths = cluster ? { ...own, bundle: own.portable } : own;
const submission = { ...readSubmission(paths), ...(flags.root !== undefined && { root: flags.root }) };
// On a shared disk a node could find the runtime's address, which there would lead to a port of its own.
const home = new Workspace(submission.root, cluster ? paths.folder : resolve(paths.folder, "..", ".."));
const runner = new JobRunner(paths, submission, Number(flags.attempt ?? 1), cluster);
becomeHost({ kind: "job", home, job: runner.job });

const api: JobRunnerApi = { warn: (warning) => runner.warn(warning), closeInspector };
const supervisor = flags.supervised
  ? new Peer({ fd: SUPERVISOR_FD }, { onCall: answerFrom(api), onClose: endWithOwner, quietWhenIdle: true })
  : undefined;
// Node keeps SIGUSR1 for its inspector.
if (process.platform !== "win32") process.on(flags["preempt-signal"], () => void runner.preempt());
// Slurm sends this to all of a job's processes, and the keeper then says what it means.
if (cluster) process.on("SIGTERM", ignore);

runner.start(async (scrubber) => {
  if (flags.debug) {
    await supervisor?.request("awaitDebugger", await openInspector());
    return "it ran under a debugger";
  }
  if (submission.captureLocals === false) return '"captureLocals" was off';
  // A debugger that attaches by other means would be stopped at every caught error.
  if (process.env.VSCODE_INSPECTOR_OPTIONS || process.env.NODE_OPTIONS?.includes("--inspect")) {
    return "its environment asks for a debugger";
  }
  if (!process.features.inspector) return "this Node has no inspector";
  const { ThrowRecorder } = await import("./throw-recorder");
  return new ThrowRecorder(paths.bundle, scrubber);
});
