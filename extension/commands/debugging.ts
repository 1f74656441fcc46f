import * as vscode from "vscode";
import type { Params } from "../../runtime/contracts/control";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { queuedJob } from "../../runtime/sdk/jobs/queued-job";
import { CURRENT_FILE } from "../debug/program-launcher";
import type { Row } from "../tree/row";
import { topRows } from "../tree/rows";
import { debugJob } from "./job-outcome";
import { pickFailedJob } from "./pick-job";
import { choose, saveEdits } from "./prompts";
import type { CommandHandler, Tools } from "./tools";

export const debugFailure: CommandHandler = async (tools, row) => {
  const title = "Debug This Failure";
  const { client } = tools.monitor;
  const failure = await failureOf(tools, row, title);
  await saveEdits();
  const code = (await client.control.request("jobs.hasChanged", { failure }))
    ? await choose(title, "The source has been edited since it failed. Which code is to run?", [
        { label: "The code that failed", description: "as it was then, in a read-only copy", value: "frozen" as const },
        { label: "The current code", description: "to try a fix", value: "current" as const },
      ])
    : "frozen";
  const name = failure.kind === "job" ? failure.id : (row?.label ?? "");
  await debugJob(tools, name, async (watch) =>
    queuedJob(client, await client.control.request("jobs.debug", { failure, code, watch })),
  );
};

export const attachDebugger: CommandHandler = async ({ monitor, attacher }, given) => {
  const status = await monitor.client.control.request("status.get", {});
  const candidates = topRows(status).filter(subjectOf);
  if (!given && candidates.length === 0) {
    throw troupeError("ACTOR_NOT_FOUND", "There is no actor or application to attach to.");
  }
  const choices = candidates.map((value) => ({
    label: value.label,
    description: `${value.subject.kind} · ${value.description}`,
    value,
  }));
  const row = given ?? (await choose("Attach Debugger", "Pick what to debug", choices));
  const subject = subjectOf(row);
  if (!subject) return;
  const { subject: shown } = row;
  const deployments =
    shown.kind === "deployment"
      ? [shown.deployment]
      : shown.kind === "application"
        ? shown.application.deployments
        : undefined;
  if (deployments?.every(({ replicas }) => replicas.length === 0)) {
    throw troupeError(
      "DEPLOYMENT_UNAVAILABLE",
      `${row.label} has no replica to attach to. Send it a request, or redeploy it, and try again.`,
    );
  }
  const workers =
    shown.kind === "actor"
      ? [shown.actor]
      : shown.kind === "replica"
        ? [shown.replica]
        : deployments?.flatMap(({ replicas }) => replicas);
  if (workers?.every(({ node }) => node !== null)) {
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

async function failureOf(tools: Tools, row: Row | undefined, title: string): Promise<Params<"jobs.debug">["failure"]> {
  if (row?.subject.kind === "failedRow") return { kind: "row", id: row.subject.pipeline.id, index: row.subject.index };
  if (row?.subject.kind === "failedRequest") return { kind: "request", id: row.subject.request.id };
  return { kind: "job", id: (await pickFailedJob(tools, row, title)).id };
}

function subjectOf({ subject }: Row): Params<"debug.begin">["subject"] | undefined {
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
