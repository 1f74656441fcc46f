import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { jobPaths, readSubmission } from "../../io/job-folder";
import { answerFrom, Peer } from "../../io/peer";
import { Workspace } from "../../io/workspace";
import { type JobRunnerApi, SUPERVISOR_FD } from "../../protocol/worker";
import { closeInspector, openInspector } from "../inspection";
import { becomeHost } from "../loader";
import { endWithOwner } from "../owner";
import { JobRunner } from "./runner";

// Usage: job.js <job folder> [--attempt N] [--supervised] [--debug]. Without the last two it needs no runtime.
const { values: flags, positionals } = parseArgs({
  args: process.argv.splice(2),
  allowPositionals: true,
  options: { attempt: { type: "string" }, supervised: { type: "boolean" }, debug: { type: "boolean" } },
});
const paths = jobPaths(resolve(positionals[0] ?? "."));
const submission = readSubmission(paths);
becomeHost(new Workspace(submission.root, resolve(paths.folder, "..", "..")));

const runner = new JobRunner(paths, submission, Number(flags.attempt ?? 1));
const api: JobRunnerApi = { warn: (warning) => runner.warn(warning), closeInspector };
const supervisor = flags.supervised
  ? new Peer({ fd: SUPERVISOR_FD }, { onCall: answerFrom(api), onClose: endWithOwner, quietWhenIdle: true })
  : undefined;
// Node keeps SIGUSR1 for its inspector.
if (process.platform !== "win32") process.on("SIGUSR2", () => void runner.preempt());

runner.start(async (scrubber) => {
  if (flags.debug) {
    await supervisor?.request("awaitDebugger", await openInspector());
    return "it ran under a debugger";
  }
  if (submission.captureLocals === false) return '"captureLocals" was off';
  // A debugger that attaches by other means would be stopped at every caught error.
  if (process.env.VSCODE_INSPECTOR_OPTIONS || process.env.NODE_OPTIONS?.includes("--inspect"))
    return "its environment asks for a debugger";
  if (!process.features.inspector) return "this Node has no inspector";
  const { ThrowRecorder } = await import("./throw-recorder");
  return new ThrowRecorder(paths.bundle, scrubber);
});
