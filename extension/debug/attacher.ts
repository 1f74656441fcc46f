import { randomUUID } from "node:crypto";
import { join } from "node:path";
import * as vscode from "vscode";
import { deferred, type Deferred, ignore, settlesWithin } from "../../runtime/base/deferred";
import type { Params } from "../../runtime/contracts/control";
import type { DebugTarget } from "../../runtime/contracts/debug/target";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { type Client, IF_CONNECTED } from "../../runtime/sdk/tools/connection";
import type { Notifier } from "../notifier";
import { withoutIcons } from "../plain-text";

/** The editor's interest in debugging an actor, some replicas or a program. The runtime says which processes it covers. */
export interface ActiveWatch {
  readonly id: string;
  /** The session of a program that the editor has launched, under which the sessions of its workers are shown. */
  parent?: vscode.DebugSession | undefined;
  /** Resolves when the first process has its breakpoints, or the watch has ended without one. */
  readonly attached: Promise<void>;
  end(): void;
}

/** The debugger's hold on one process. */
interface AttachedSession {
  readonly target: DebugTarget;
  /** Resolves when the debugger has bound the breakpoints, and will stop where the target asks. */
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

/**
 * Attaches the editor's JavaScript debugger to the processes that the runtime offers it.
 *
 * All debugging is this one mechanism. The editor begins a watch. The runtime opens the inspector of each process that
 * the watch covers, and holds that process back until the editor has attached and sent "debug.ready". So debugged and
 * ordinary work take the same path, and no code runs before its breakpoints are set.
 */
export class Attacher implements vscode.Disposable {
  /** By the URL of the process's inspector. */
  readonly #attachments = new Map<string, AttachedSession>();
  readonly #subscriptions = [
    vscode.debug.registerDebugAdapterTrackerFactory("pwa-node", {
      createDebugAdapterTracker: (session) => this.#track(session),
    }),
    vscode.debug.onDidStartDebugSession((session) => {
      const attachment = this.#attachmentOf(session);
      if (attachment) attachment.session = session;
    }),
    vscode.debug.onDidTerminateDebugSession((session) => this.#attachmentOf(session)?.ended.resolve()),
  ];

  constructor(private readonly notifier: Notifier) {}

  /**
   * Begins a watch. With `isLaunched`, the caller ends it. Otherwise it ends when the user disconnects, or when none of
   * its processes is left.
   */
  async watch(
    client: Client,
    subject: Params<"debug.begin">["subject"],
    { id = randomUUID(), isLaunched = false }: { id?: string; isLaunched?: boolean } = {},
  ): Promise<ActiveWatch> {
    const { control } = client;
    const own = new Set<AttachedSession>();
    const attached = deferred();
    let successorTimer: NodeJS.Timeout | undefined;
    const end = (): void => void control.request("debug.end", { watch: id }, IF_CONNECTED).catch(ignore);
    const watch: ActiveWatch = { id, attached: attached.promise, end };

    // Attaches to one process, and resolves when that process's session has ended.
    const debugProcess = async (attachment: AttachedSession): Promise<void> => {
      const { pid } = attachment.target;
      // A watch on a job spreads to the workers that the job uses. The job's own process is offered first: the other
      // sessions are shown under its session, and the watch ends with it.
      const isMain = subject.kind === "program" && !isLaunched && own.size === 0;
      clearTimeout(successorTimer);
      own.add(attachment);
      const [first] = own;
      const parent = watch.parent ?? (subject.kind === "program" ? first?.session : undefined);
      await this.#start(client, attachment, isMain ? undefined : parent);
      void attachment.armed.promise
        .then(() => control.request("debug.ready", { watch: id, pid }, IF_CONNECTED))
        .then(() => attached.resolve(), ignore);
      await attachment.ended.promise;
      own.delete(attachment);
      const hasUserLeft = await control.request("debug.left", { watch: id, pid }, IF_CONNECTED).catch(() => false);
      if (isMain || (hasUserLeft && subject.kind !== "program")) end();
      else if (own.size === 0 && !isLaunched) successorTimer = setTimeout(end, SUCCESSOR_MS);
    };
    // Rejects when the watch has ended or the runtime has gone.
    const follow = async (): Promise<never> => {
      for (;;) {
        const target = await control.request("debug.next", { watch: id }, IF_CONNECTED);
        debugProcess({ target, armed: deferred(), ended: deferred() }).catch((error: unknown) => {
          this.notifier.failure(error);
          end();
        });
      }
    };

    await control.request("debug.begin", { watch: id, subject });
    follow().catch(() => {
      clearTimeout(successorTimer);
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
    attachment: AttachedSession,
    parentSession: vscode.DebugSession | undefined,
  ): Promise<void> {
    const { target, armed, ended } = attachment;
    this.#attachments.set(target.url, attachment);
    void ended.promise.then(() => {
      // A later watch may have attached to the same process meanwhile.
      if (this.#attachments.get(target.url) === attachment) this.#attachments.delete(target.url);
    });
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

  /**
   * Notices when a session is configured and, for a job, makes it stop where the job throws. The debugger makes a child
   * session for the process itself, and the exception filters are set on that child alone, beside the user's own.
   */
  #track(session: vscode.DebugSession): vscode.DebugAdapterTracker | undefined {
    if (!session.parentSession || this.#attachmentOf(session)) return undefined;
    const attachment = this.#attachmentOf(session.parentSession);
    if (!attachment) return undefined;
    const { armed, target } = attachment;
    let userSettings: AdapterMessage["arguments"] = {};
    return {
      onWillReceiveMessage({ command, arguments: settings }: AdapterMessage) {
        if (command === "setExceptionBreakpoints") userSettings = settings;
      },
      onDidSendMessage({ type, command }: AdapterMessage) {
        if (type !== "response" || command !== "configurationDone") return;
        if (!target.job) return armed.resolve();
        const condition = target.job.stopCondition;
        const filterOptions = [
          ...(userSettings?.filterOptions ?? []),
          { filterId: "uncaught" },
          ...(condition ? [{ filterId: "all", condition }] : []),
        ];
        session
          .customRequest("setExceptionBreakpoints", { filters: [], ...userSettings, filterOptions })
          .then(() => armed.resolve(), armed.reject);
      },
    };
  }

  #attachmentOf({ configuration }: vscode.DebugSession): AttachedSession | undefined {
    return this.#attachments.get(configuration.troupeTarget as string);
  }
}
