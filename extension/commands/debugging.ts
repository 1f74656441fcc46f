import * as vscode from "vscode";
import type { Params } from "../../runtime/contracts/control";
import type { ReplicaInfo } from "../../runtime/contracts/deployments/status";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { queuedJob } from "../../runtime/sdk/tools/jobs";
import { joinNotes } from "../../runtime/views/notes";
import { rowId } from "../../runtime/views/row-ids";
import { CURRENT_FILE } from "../debug/program-launcher";
import type { Row } from "../tree/row";
import { topRows } from "../tree/rows";
import type { CommandContext, CommandHandler } from "./command-context";
import { debugJob } from "./jobs/job-outcome";
import { pickFailedJob } from "./jobs/pick-job";
import { choose } from "./prompts";
import { askWhichCode } from "./prompts/ask-which-code";
import { saveEdits } from "./prompts/save-edits";

/** A failed row or request is debugged as a job that repeats it, so that all debugging takes one path. */
export const debugFailure: CommandHandler = async (context, row) => {
  const title = "Debug This Failure";
  const { client } = context.monitor;
  const failure = await failureOf(context, row, title);
  await saveEdits();
  const hasChanged = await client.control.request("jobs.hasChanged", { failure });
  const code = hasChanged ? await askWhichCode(title, { event: "failed", first: "frozen" }) : "frozen";
  const name = failure.kind === "job" ? failure.id : (row?.label ?? "");
  await debugJob(context, name, async (watch) =>
    queuedJob(client, await client.control.request("jobs.debug", { failure, code, watch })),
  );
};

export const attachDebugger: CommandHandler = async ({ monitor, attacher }, given) => {
  const status = await monitor.client.control.request("status.get", {});
  const candidates = topRows(status).filter(debugSubjectOf);
  if (!given && candidates.length === 0) {
    throw troupeError("ACTOR_NOT_FOUND", "There is no actor or application to attach to.");
  }
  const choices = candidates.map((value) => ({
    label: value.label,
    description: joinNotes([value.subject.kind, value.description]),
    value,
  }));
  const row = given ?? (await choose("Attach Debugger", "Pick what to debug", choices));
  const subject = debugSubjectOf(row);
  if (!subject) {
    const why = row.subject.kind === "actor" ? "is dead. Restart it" : "is not an actor or an application. Pick one";
    throw troupeError("INVALID_ARGUMENT", `${row.label} ${why}, and then attach the debugger.`);
  }
  const workers = workersOf(row);
  if (workers.length === 0) {
    throw troupeError(
      "DEPLOYMENT_UNAVAILABLE",
      `${row.label} has no replica to attach to. Send it a request, or redeploy it, and try again.`,
    );
  }
  if (workers.every(({ node }) => node !== null)) {
    throw troupeError(
      "INVALID_ARGUMENT",
      `${row.label} runs on a cluster, where no debugger can attach. Run it on this machine, or use Debug This Failure.`,
    );
  }
  await attacher.watch(monitor.client, subject);
};

export const debugProgram: CommandHandler = async ({ monitor, exports }) => {
  const program = exports.activeFile();
  if (!program) throw troupeError("FILE_NOT_FOUND", "Open the program's .ts or .js file first.");
  await vscode.debug.startDebugging(
    vscode.workspace.getWorkspaceFolder(vscode.Uri.file(monitor.client.workspace.root)),
    { ...CURRENT_FILE, program },
  );
};

/** The failure to debug, which counts as seen from then on. */
async function failureOf(
  context: CommandContext,
  row: Row | undefined,
  title: string,
): Promise<Params<"jobs.debug">["failure"]> {
  const { failures, monitor } = context;
  if (row?.subject.kind === "failedRow") {
    failures.markRowSeen(monitor, rowId.pipeline(row.subject.pipeline.id));
    return { kind: "row", id: row.subject.pipeline.id, index: row.subject.index };
  }
  if (row?.subject.kind === "failedRequest") {
    failures.markRowSeen(monitor, row.id);
    return { kind: "request", id: row.subject.request.id };
  }
  const job = await pickFailedJob(context, row, title);
  failures.markJobSeen(monitor, job);
  return { kind: "job", id: job.id };
}

/** The actor or the replicas that a row stands for. */
function workersOf({ subject }: Row): readonly Pick<ReplicaInfo, "node">[] {
  switch (subject.kind) {
    case "actor":
      return [subject.actor];
    case "application":
      return subject.application.deployments.flatMap(({ replicas }) => replicas);
    case "deployment":
      return subject.deployment.replicas;
    case "replica":
      return [subject.replica];
    default:
      return [];
  }
}

/** What a watch on this row covers, if a debugger can be attached to the row's thing at all. */
function debugSubjectOf({ subject }: Row): Params<"debug.begin">["subject"] | undefined {
  switch (subject.kind) {
    case "actor":
      return subject.actor.state === "DEAD" ? undefined : { kind: "actor", id: subject.actor.id };
    case "application":
      return { kind: "replicas", application: subject.application.name };
    case "deployment":
      return { kind: "replicas", application: subject.application.name, deployment: subject.deployment.name };
    case "replica": {
      const [application = "", deployment] = subject.replica.tag.split("#");
      return { kind: "replicas", application, deployment };
    }
    default:
      return undefined;
  }
}
