import * as vscode from "vscode";
import { hasCode } from "../../runtime/contracts/errors/errors";
import type { Job } from "../../runtime/sdk";
import type { Actions } from "../notifier";
import { jobRow } from "../tree/job-rows";
import type { CommandContext } from "./command-context";
import { working } from "./prompts";

/** Says what came of a job, whenever it ends. */
export async function tellOutcome(
  { notifier, logs, monitor }: CommandContext,
  job: Job,
  name: string,
  wasDebugged = false,
): Promise<void> {
  const actions: Actions = { "Show Log": () => logs.show(monitor.client, job.jobId) };
  try {
    notifier.value(name, await job.result(), actions);
  } catch (error) {
    // The user who cancelled the job or stopped the runtime knows about it.
    if (job.state === "CANCELLED" || hasCode(error, "RUNTIME_STOPPED", "CLOSED")) return;
    if (wasDebugged) return notifier.failure(error, actions);
    const run = (command: string): Thenable<unknown> =>
      vscode.commands.executeCommand(command, { ...jobRow(job.tracker.info), root: monitor.root });
    notifier.failure(error, {
      ...actions,
      Report: () => run("troupe.showReport"),
      Debug: () => run("troupe.debugFailure"),
    });
  }
}

/** Begins a debug watch, and gives its id to `submit`, whose job then waits until the debugger has attached. */
export async function debugJob(
  context: CommandContext,
  name: string,
  submit: (watch: string) => Promise<Job>,
): Promise<void> {
  const watch = await context.attacher.watch(context.monitor.client, { kind: "program" });
  try {
    const job = await working(`Starting ${name} in the debugger`, () => submit(watch.id));
    void tellOutcome(context, job, name, true).finally(() => watch.end());
  } catch (error) {
    watch.end();
    throw error;
  }
  // The editor opens the Debug view, which shows the locals, by itself only for a window's first session.
  await watch.attached;
  await vscode.commands.executeCommand("workbench.view.debug");
}
