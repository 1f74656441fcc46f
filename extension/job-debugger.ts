import { join } from "node:path";
import * as vscode from "vscode";
import { type Deferred, deferred, ignore, settlesWithin } from "../runtime/protocol/deferred";
import { troupeError } from "../runtime/protocol/errors";
import type { Client } from "../runtime/sdk/client";
import type { Job } from "../runtime/sdk/jobs/job";

const ATTACH_MS = 45_000;
/** A job that was paused at its throw needs this long to write its failure down once the debugger lets go. */
const FINISH_MS = 1000;

interface Attempt {
  /** The debugger has bound the breakpoints, and will stop at an uncaught error. */
  readonly armed: Deferred<void>;
  readonly ended: Deferred<void>;
}

/** The parts of the debug adapter protocol that matter here. */
interface AdapterMessage {
  readonly type: string;
  readonly command?: string;
  readonly arguments?: { readonly filters?: string[]; readonly filterOptions?: { readonly filterId: string }[] };
}

/** Runs jobs under the editor's JavaScript debugger, and has it stop where they fail. */
export class JobDebugger implements vscode.Disposable {
  readonly #attempts = new Map<string, Attempt>();
  readonly #subscriptions = [
    vscode.debug.registerDebugAdapterTrackerFactory("pwa-node", {
      createDebugAdapterTracker: (session) => this.#track(session),
    }),
    vscode.debug.onDidTerminateDebugSession((session) => {
      if (!session.parentSession) this.#attemptOf(session)?.ended.resolve();
    }),
  ];

  constructor(private readonly extensionPath: string) {}

  /** Takes a job that waits for a debugger through its session, and resolves when it has ended. */
  async debug({ control, workspace }: Client, job: Job, title: string): Promise<void> {
    const id = job.jobId;
    const attempt: Attempt = { armed: deferred(), ended: deferred() };
    this.#attempts.set(id, attempt);
    try {
      const started = await vscode.debug.startDebugging(
        vscode.workspace.getWorkspaceFolder(vscode.Uri.file(workspace.root)),
        {
          type: "node",
          request: "attach",
          name: `Troupe: ${title}`,
          troupeJob: id,
          websocketAddress: await control.request("jobs.inspector", { id }),
          cwd: workspace.root,
          // The bundle lies in a hidden folder, where the debugger would not look for source maps by itself.
          outFiles: [join(job.paths.folder, "*.mjs")],
          resolveSourceMapLocations: null,
          pauseForSourceMap: true,
          skipFiles: ["<node_internals>/**", join(this.extensionPath, "dist", "**")],
          autoAttachChildProcesses: false,
          internalConsoleOptions: "openOnSessionStart",
        },
      );
      if (!started || !(await settlesWithin(Promise.race([attempt.armed.promise, attempt.ended.promise]), ATTACH_MS))) {
        throw troupeError(
          "SUBMISSION_FAILED",
          'The debugger did not attach. Check that the built-in "JavaScript Debugger" extension is enabled.',
        );
      }
      // The editor opens this view by itself only for a window's first session, and the locals are in it.
      await vscode.commands.executeCommand("workbench.view.debug");
      void attempt.armed.promise.then(() => control.request("jobs.release", { id })).catch(attempt.ended.reject);
      await Promise.race([job.wait(), attempt.ended.promise]);
      await settlesWithin(job.wait(), FINISH_MS);
    } finally {
      this.#attempts.delete(id);
      // Ending the session ends the job, as it would a program that the debugger had launched.
      await control.request("jobs.cancel", { id }, { isStillWanted: () => false }).catch(ignore);
    }
  }

  dispose(): void {
    for (const subscription of this.#subscriptions) subscription.dispose();
  }

  /** The debugger makes a child session for the process itself. The filter is set on that session alone. */
  #track(session: vscode.DebugSession): vscode.DebugAdapterTracker | undefined {
    const attempt = session.parentSession && this.#attemptOf(session.parentSession);
    if (!attempt) return undefined;
    let own: AdapterMessage["arguments"] = {};
    return {
      onWillReceiveMessage({ command, arguments: settings }: AdapterMessage) {
        if (command === "setExceptionBreakpoints") own = settings;
      },
      onDidSendMessage({ type, command }: AdapterMessage) {
        if (type !== "response" || command !== "configurationDone") return;
        const filters = [...(own?.filters ?? []), "uncaught"];
        session
          .customRequest("setExceptionBreakpoints", { ...own, filters })
          .then(() => attempt.armed.resolve(), attempt.armed.reject);
      },
    };
  }

  #attemptOf({ configuration }: vscode.DebugSession): Attempt | undefined {
    return this.#attempts.get(configuration.troupeJob as string);
  }
}
