import { setMaxListeners } from "node:events";
import { rmSync } from "node:fs";
import { ChangeNotifier } from "../base/change-notifier";
import { systemClock } from "../base/clock";
import { deferred, ignore, settlesWithin } from "../base/deferred";
import { Bundler } from "../code/bundler";
import { runtimeStopped } from "../contracts/errors/errors";
import type { ClientRole } from "../contracts/runtime";
import { VERSION } from "../contracts/version";
import { learnProjectSecrets } from "../storage/known-secrets";
import type { Workspace } from "../storage/workspace";
import { Supervisor } from "./actors/supervisor";
import { AddressFile } from "./address-file";
import type { ControlAddress } from "./cluster/cluster";
import { Clusters } from "./cluster/clusters";
import { ControlServer } from "./control/control-server";
import { controlHandlers } from "./control/handlers";
import type { Session } from "./control/session";
import { Events } from "./dashboard/events";
import { Debuggers } from "./debug/debuggers";
import { type Feature, refreshOutdatedCode } from "./feature";
import { restoreFeatures } from "./features";
import { tidyUp } from "./janitor";
import { Logs } from "./logs";
import { maskConsole } from "./masked-console";
import { OutdatedCode } from "./outdated-code";
import type { Services } from "./services";
import type { StopDeadline } from "./stop-deadline";
import { Store } from "./store/store";
import { SyncedAdapter } from "./store/synced-adapter";
import type { LocalWorkers } from "./workers/local-workers";
import { Placement } from "./workers/placement";

/** How long a runtime that only editors have used outlives the last window. This is long enough for a window to reload. */
const IDLE_STOP_S = Number(process.env.TROUPE_IDLE_STOP_S) || 30;
/** How long a temporary runtime outlives the program that it was made for. */
const TEMPORARY_STOP_MS = 3000;
/** How long each stage of a stop may take. */
const DRAIN_MS = 5000;
const WATCH_MS = 2000;
const TIDY_MS = 10 * 60 * 1000;

/** The runtime process, from the moment that it holds the lock until it exits. */
export class Runtime {
  static async start(workspace: Workspace, workers: LocalWorkers): Promise<Runtime> {
    learnProjectSecrets(workspace.root);
    maskConsole();
    const warnings: string[] = [];
    const warn = (message: string): void => {
      warnings.push(message);
      log(message);
    };
    const store = await Store.open(new SyncedAdapter(workspace.path("state.json"), warn));
    const stopping = new AbortController();
    setMaxListeners(0, stopping.signal);
    const changes = new ChangeNotifier();
    const logs = new Logs(workspace.path("logs"));
    const events = new Events();
    const listening = deferred<ControlAddress>();
    const clusters = new Clusters(workspace, workers, listening.promise, changes, events);
    const placement = new Placement(workspace, workers, clusters, logs);
    const debuggers = new Debuggers(workspace);
    const services: Services = {
      clock: systemClock,
      workspace,
      store,
      bundler: new Bundler(workspace),
      clusters,
      placement,
      supervisor: new Supervisor(placement, logs, changes, events, (actor) => debuggers.offer(actor), systemClock),
      debuggers,
      outdatedCode: new OutdatedCode(workspace),
      reaper: workers.reaper,
      logs,
      events,
      changes,
      stopping: stopping.signal,
    };
    const runtime = new Runtime(services, await restoreFeatures(services, warn), workers, stopping, warnings);
    listening.resolve(await runtime.#open());
    return runtime;
  }

  readonly #control: ControlServer;
  readonly #addressFile: AddressFile;
  #idleTimer: NodeJS.Timeout | undefined;
  #isStopping = false;

  private constructor(
    private readonly services: Services,
    private readonly features: readonly Feature[],
    private readonly workers: LocalWorkers,
    private readonly stopping: AbortController,
    warnings: readonly string[],
  ) {
    const handlers = controlHandlers(features, services, {
      warnings,
      greeted: (session) => this.#greeted(session),
      stop: () => void this.stop("it was told to"),
    });
    this.#control = new ControlServer(handlers, services.changes);
    this.#addressFile = new AddressFile(services.workspace);
  }

  /** Refuses new work, lets what is under way finish for a few seconds, ends the rest, and exits. */
  async stop(why: string): Promise<void> {
    if (this.#isStopping) return;
    this.#isStopping = true;
    log(`Stopping, because ${why}.`);
    const { supervisor, store, bundler, workspace, clusters } = this.services;
    const deadline: StopDeadline = { limitMs: DRAIN_MS, cutShort: log };
    await Promise.all(this.features.map(async (feature) => feature.drain?.(deadline)));
    this.stopping.abort(runtimeStopped());
    // Workers keep their connections, since their last calls and clean-ups may need the runtime.
    const clients = [...this.#control.sessions].filter(({ role }) => role !== "worker");
    const answered = Promise.all(clients.map((session) => session.announceStop()));
    await Promise.all([
      supervisor.stopAll(deadline),
      ...this.features.map(async (feature) => feature.stop?.(deadline)),
    ]);
    await Promise.all([
      this.workers.close(),
      bundler.close(),
      settlesWithin(clusters.close(runtimeStopped()), DRAIN_MS),
    ]);
    await settlesWithin(answered, 1000);
    await store.settled();
    await this.#addressFile.withdraw();
    if (workspace.isTemporary) rmSync(workspace.stateFolder, { recursive: true, force: true });
    // The clients' connections end with the process, so whoever waits for that finds the lock free.
    process.exit(0);
  }

  async #open(): Promise<ControlAddress> {
    const url = await this.#control.listen();
    await this.#addressFile.publish(url, this.#control.token);
    log(
      `Troupe ${VERSION} listens on ${url}, as process ${process.pid} of Node ${process.versions.node} (${process.execPath}).`,
    );

    this.services.changes.subscribe(() => this.#stopWhenUnused());
    this.#stopWhenUnused();
    setInterval(() => this.#checkStateFolder(), WATCH_MS);
    setInterval(() => refreshOutdatedCode(this.services, this.features), WATCH_MS);
    const tidy = (): void => void tidyUp(this.services, this.features).catch((error: unknown) => console.error(error));
    setTimeout(tidy, 5000);
    setInterval(tidy, TIDY_MS);
    return { url, token: this.#control.token };
  }

  async #greeted(session: Session): Promise<void> {
    if (this.stopping.signal.aborted && session.role !== "worker") void session.announceStop();
    if (session.role === "program") await this.#addressFile.markUsedByProgram().catch(ignore);
    this.#stopWhenUnused();
  }

  #stopWhenUnused(): void {
    const has = (wanted: ClientRole): boolean => [...this.#control.sessions].some(({ role }) => role === wanted);
    if (this.services.workspace.isTemporary && !has("program")) {
      this.#idleTimer ??= setTimeout(
        () => void this.stop("the program that it was made for has gone"),
        TEMPORARY_STOP_MS,
      );
    } else if (
      this.#addressFile.isEditorOnly &&
      !has("editor") &&
      !this.features.some((feature) => feature.isBusy?.())
    ) {
      this.#idleTimer ??= setTimeout(() => void this.stop("the last editor window has gone"), IDLE_STOP_S * 1000);
    } else {
      clearTimeout(this.#idleTimer);
      this.#idleTimer = undefined;
    }
  }

  #checkStateFolder(): void {
    if (this.#addressFile.isStateFolderIntact()) {
      void this.#addressFile.repair().catch(ignore);
      return;
    }
    // An orderly stop would write to paths that may be another runtime's by now. The workers end with this process.
    for (const session of this.#control.sessions) void session.announceStop();
    log("Exiting, because the state folder was deleted or moved.");
    process.exit(0);
  }
}

function log(message: string): void {
  console.error(`[${new Date().toISOString()}] ${message}`);
}
