import { randomUUID } from "node:crypto";
import { join } from "node:path";
import * as vscode from "vscode";
import { deferred, type Deferred, ignore, settlesWithin } from "../../runtime/base/deferred";
import type { Params } from "../../runtime/contracts/control";
import type { DebugTarget } from "../../runtime/contracts/debug/target";
import { troupeError } from "../../runtime/contracts/errors/errors";
import type { Client } from "../../runtime/sdk/client";
import { IF_CONNECTED } from "../../runtime/sdk/control/control";
import type { Notifier } from "../notifier";
import { withoutIcons } from "../plain-text";

/** What the editor is debugging. The runtime says which processes belong to it. */
export interface Watch {
  readonly id: string;
  /** The session of a program that the editor has launched, under which those of its workers are shown. */
  parent?: vscode.DebugSession | undefined;
  /** Resolves when the first process has its breakpoints, or the watch has ended without one. */
  readonly attached: Promise<void>;
  end(): void;
}

interface Attachment {
  readonly target: DebugTarget;
  /** The debugger has bound the breakpoints, and will stop where the target asks. */
  readonly armed: Deferred<void>;
  readonly ended: Deferred<void>;
  session?: vscode.DebugSession;
}

/** The parts of the debug adapter protocol that matter here. */
interface AdapterMessage {
  readonly type: string;
  readonly command?: string;
  readonly arguments?: {
    readonly filters?: string[];
    readonly filterOptions?: { readonly filterId: string; readonly condition?: string }[];
  };
}

const ATTACH_MS = 45_000;
/** A watch whose processes have all ended waits this long for their successors, as after a crash or a redeploy. */
const SUCCESSOR_MS = 15_000;

/** How the JavaScript debugger finds the user's source in any process of Troupe's. */
export function sourceSettings(root: string, bundles: string): Record<string, unknown> {
  return {
    cwd: root,
    // Bundles lie in a hidden folder, where the debugger would not look for source maps by itself.
    outFiles: [bundles],
    resolveSourceMapLocations: null,
    pauseForSourceMap: true,
    skipFiles: ["<node_internals>/**", join(__dirname, "**")],
    autoAttachChildProcesses: false,
  };
}

/** Attaches the editor's JavaScript debugger to the processes that the runtime offers it. */
export class Attacher implements vscode.Disposable {
  readonly #attachments = new Map<string, Attachment>();
  readonly #subscriptions = [
    vscode.debug.registerDebugAdapterTrackerFactory("pwa-node", {
      createDebugAdapterTracker: (session) => this.#track(session),
    }),
    vscode.debug.onDidStartDebugSession((session) => Object.assign(this.#attachmentOf(session) ?? {}, { session })),
    vscode.debug.onDidTerminateDebugSession((session) => this.#attachmentOf(session)?.ended.resolve()),
  ];

  constructor(private readonly notifier: Notifier) {}

  /** With `isLaunched`, the caller ends the watch. Otherwise it ends when the user disconnects or nothing of it is left. */
  async watch(
    client: Client,
    subject: Params<"debug.begin">["subject"],
    { id = randomUUID(), isLaunched = false }: { id?: string; isLaunched?: boolean } = {},
  ): Promise<Watch> {
    const { control } = client;
    const own = new Set<Attachment>();
    const attached = deferred();
    let vigil: NodeJS.Timeout | undefined;
    const end = (): void => void control.request("debug.end", { watch: id }, IF_CONNECTED).catch(ignore);
    const watch: Watch = { id, attached: attached.promise, end };

    const accompany = async (attachment: Attachment): Promise<void> => {
      const { pid } = attachment.target;
      // A watch on a job spreads to what the job uses, and is over with the job itself, which comes first.
      const isMain = subject.kind === "program" && !isLaunched && own.size === 0;
      clearTimeout(vigil);
      own.add(attachment);
      await this.#start(
        client,
        attachment,
        isMain ? undefined : (watch.parent ?? (subject.kind === "program" ? [...own][0]?.session : undefined)),
      );
      void attachment.armed.promise
        .then(() => control.request("debug.ready", { watch: id, pid }, IF_CONNECTED))
        .then(() => attached.resolve(), ignore);
      await attachment.ended.promise;
      own.delete(attachment);
      const hasUserLeft = await control.request("debug.left", { watch: id, pid }, IF_CONNECTED).catch(() => false);
      if (isMain || (hasUserLeft && subject.kind !== "program")) end();
      else if (own.size === 0 && !isLaunched) vigil = setTimeout(end, SUCCESSOR_MS);
    };
    const follow = async (): Promise<never> => {
      for (;;) {
        const target = await control.request("debug.next", { watch: id }, IF_CONNECTED);
        accompany({ target, armed: deferred(), ended: deferred() }).catch((error: unknown) => {
          this.notifier.failure(error);
          end();
        });
      }
    };

    await control.request("debug.begin", { watch: id, subject });
    follow().catch(() => {
      clearTimeout(vigil);
      attached.resolve();
      for (const { session } of own) if (session) void vscode.debug.stopDebugging(session);
    });
    return watch;
  }

  dispose(): void {
    for (const subscription of this.#subscriptions) subscription.dispose();
  }

  async #start(
    { workspace: { root } }: Client,
    attachment: Attachment,
    parentSession: vscode.DebugSession | undefined,
  ): Promise<void> {
    const { target, armed, ended } = attachment;
    this.#attachments.set(target.url, attachment);
    void ended.promise.then(
      () => this.#attachments.get(target.url) === attachment && this.#attachments.delete(target.url),
    );
    const configuration = {
      type: "node",
      request: "attach",
      name: withoutIcons(`Troupe: ${target.title}`),
      websocketAddress: target.url,
      troupeTarget: target.url,
      ...sourceSettings(root, target.bundles),
      internalConsoleOptions: target.job && !parentSession ? "openOnSessionStart" : "neverOpen",
    };
    const consoleMode = parentSession ? vscode.DebugConsoleMode.MergeWithParent : vscode.DebugConsoleMode.Separate;
    const folder = vscode.workspace.getWorkspaceFolder(vscode.Uri.file(root));
    const started = await vscode.debug.startDebugging(folder, configuration, {
      parentSession,
      consoleMode,
      suppressSaveBeforeStart: true,
    });
    if (started && (await settlesWithin(Promise.race([armed.promise, ended.promise]), ATTACH_MS))) return;
    throw troupeError(
      "SUBMISSION_FAILED",
      'The debugger did not attach. Check that the built-in "JavaScript Debugger" extension is enabled.',
    );
  }

  /** The debugger makes a child session for the process itself. Filters are set on that session alone. */
  #track(session: vscode.DebugSession): vscode.DebugAdapterTracker | undefined {
    const attachment =
      session.parentSession && !this.#attachmentOf(session) ? this.#attachmentOf(session.parentSession) : undefined;
    if (!attachment) return undefined;
    const { armed, target } = attachment;
    let own: AdapterMessage["arguments"] = {};
    return {
      onWillReceiveMessage({ command, arguments: settings }: AdapterMessage) {
        if (command === "setExceptionBreakpoints") own = settings;
      },
      onDidSendMessage({ type, command }: AdapterMessage) {
        if (type !== "response" || command !== "configurationDone") return;
        if (!target.job) return armed.resolve();
        const condition = target.job.stopCondition;
        const filterOptions = [
          ...(own?.filterOptions ?? []),
          { filterId: "uncaught" },
          ...(condition ? [{ filterId: "all", condition }] : []),
        ];
        session
          .customRequest("setExceptionBreakpoints", { filters: [], ...own, filterOptions })
          .then(() => armed.resolve(), armed.reject);
      },
    };
  }

  #attachmentOf({ configuration }: vscode.DebugSession): Attachment | undefined {
    return this.#attachments.get(configuration.troupeTarget as string);
  }
}
