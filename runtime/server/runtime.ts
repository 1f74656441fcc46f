import { setMaxListeners } from "node:events";
import { rmSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { ChangeNotifier } from "../base/change-notifier";
import { systemClock } from "../base/clock";
import { deferred, ignore, settlesWithin } from "../base/deferred";
import { isRunning } from "../base/is-running";
import { messageOf } from "../base/thrown";
import { count } from "../base/words";
import { Bundler } from "../code/bundler";
import { chosenConfigFile } from "../code/config-file";
import { runtimeStopped } from "../contracts/errors/errors";
import { installCopyIn, relocatePrograms } from "../contracts/programs";
import type { ClientRole } from "../contracts/runtime";
import { VERSION } from "../contracts/version";
import { isolatingProcessOf } from "../storage/isolation";
import { maskSecretsOf } from "../storage/known-secrets";
import type { Workspace } from "../storage/workspace";
import { Supervisor } from "./actors/supervisor";
import { rowId } from "../views/row-ids";
import { CRASH_LOSSES } from "../views/runtime";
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
import { FileDigests } from "./file-digests";
import { Install } from "./install";
import { tidyUp } from "./janitor";
import { openCopyOfLog } from "./log-labels";
import { Logs, type LogWriter } from "./logs";
import { maskConsole } from "./masked-console";
import { OutdatedCode } from "./outdated-code";
import { type RuntimeCrash, RunRecord } from "./run-record";
import { log } from "./runtime-log";
import type { Services } from "./services";
import type { Production } from "./production/production";
import { StartReserve } from "./start-reserve";
import { StopReport } from "./stop-report";
import { ActorSockets } from "./sockets/actor-sockets";
import { Store } from "./store/store";
import { SyncedAdapter } from "./store/synced-adapter";
import { Upkeep } from "./upkeep";
import type { LocalWorkers } from "./workers/local-workers";
import { Placement } from "./workers/placement";

/** How long a runtime that only editors have used outlives the last window. This is long enough for a window to reload. */
const IDLE_STOP_S = Number(process.env.TROUPE_IDLE_STOP_S) || 30;
/** How long a temporary runtime outlives the program that it was made for. */
const TEMPORARY_STOP_MS = 3000;
/** How long actors and jobs get to end. A deployment has a grace period of its own. */
const DRAIN_MS = 5000;
/** Features keep to `DRAIN_MS` by themselves. This limit is for a step of a stop that hangs. */
const STEP_MS = 3 * DRAIN_MS;
/** A drain that takes longer than this says in the log what it waits for. */
const QUICK_DRAIN_MS = 1000;
/** How long the last messages of a stop may take to leave. */
const FAREWELL_MS = 1000;
const WATCH_MS = 2000;
const TIDY_MS = 10 * 60 * 1000;

export interface StopOptions {
  /** The client that has asked for the stop. */
  readonly requester?: Session;
  readonly exitCode?: number;
}

/** The runtime process, from the moment that it holds the lock until it exits. */
export class Runtime {
  static async start(
    workspace: Workspace,
    workers: LocalWorkers,
    production: Production | undefined,
  ): Promise<Runtime> {
    // `troupe serve` has done both already, together with sending the log to standard output.
    if (!production) {
      maskSecretsOf(workspace.root);
      maskConsole();
    }
    const install = new Install(__dirname, installCopyIn(workspace.stateFolder), log);
    const remembered = install.remember();
    const warnings: string[] = [];
    const warn = (message: string): void => {
      warnings.push(message);
      log(message);
    };
    const store = await Store.open(new SyncedAdapter(workspace.path("state.json"), warn));
    const stopping = new AbortController();
    setMaxListeners(0, stopping.signal);
    const changes = new ChangeNotifier();
    const logs = new Logs(workspace.path("logs"), (name): LogWriter | undefined => openCopyOfLog(name, services));
    const events = new Events();
    const listening = deferred<ControlAddress>();
    const clusters = new Clusters(workspace, workers, listening.promise, changes, events);
    const placement = new Placement(workspace, workers, clusters, logs);
    const debuggers = new Debuggers(workspace);
    const supervisor = new Supervisor(placement, logs, changes, events, (actor) => debuggers.offer(actor), systemClock);
    const services: Services = {
      clock: systemClock,
      workspace,
      store,
      bundler: new Bundler(workspace),
      clusters,
      placement,
      supervisor,
      sockets: new ActorSockets(supervisor, logs, changes, systemClock),
      debuggers,
      outdatedCode: new OutdatedCode(workspace),
      fileDigests: new FileDigests(workspace.root, systemClock),
      reaper: workers.reaper,
      logs,
      events,
      changes,
      production,
      stopping: stopping.signal,
    };
    const features = await restoreFeatures(services, warn);
    await remembered;
    relocatePrograms((name) => join(install.folder(), name));
    const runtime = new Runtime(services, features, workers, install, stopping, warnings);
    try {
      listening.resolve(await runtime.#open());
    } catch (error) {
      // The workers are about to be ended, which must not be stored as the death of their actors.
      stopping.abort(runtimeStopped());
      throw error;
    }
    // A signal that has come during the start takes effect now.
    void workers.shutdown.signalled.then((signal) => runtime.stop(`it got ${signal}`));
    return runtime;
  }

  readonly #control: ControlServer;
  readonly #addressFile: AddressFile;
  readonly #record: RunRecord;
  readonly #upkeep: Upkeep;
  #crash: RuntimeCrash | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #lastChoreFailure: string | undefined;
  readonly #stopBegun = deferred();
  #isStopping = false;
  /** A test's process, until it connects. A runtime that one of its children has started must outlast that child. */
  #awaitedPid: number | undefined;

  private constructor(
    private readonly services: Services,
    private readonly features: readonly Feature[],
    private readonly workers: LocalWorkers,
    private readonly install: Install,
    private readonly stopping: AbortController,
    private readonly warnings: string[],
  ) {
    const handlers = controlHandlers(features, services, {
      sockets: workers.sockets,
      condition: () => ({
        warnings,
        lastCrash: this.#crash ? describeCrash(this.#crash) : "",
        lastCrashAtMs: this.#crash?.atMs ?? null,
        impairment: this.#upkeep.impairment ?? features.flatMap((feature) => feature.impairment?.() ?? [])[0] ?? null,
        configFile: chosenConfigFile(services.workspace.root),
        configProblem: services.clusters.configProblem,
        stopping: this.#isStopping ? this.#describeWait() : undefined,
      }),
      checkUp: () => this.#checkUp(),
      greeted: (session) => this.#greeted(session),
      stop: (requester) => void this.stop("it was told to", { requester }),
    });
    this.#control = new ControlServer(handlers, services.changes);
    this.#awaitedPid = isolatingProcessOf(services.workspace);
    this.#addressFile = new AddressFile(services.workspace);
    this.#record = new RunRecord(services.workspace, services.clock);
    this.#upkeep = new Upkeep(services, install, workers.sockets, (impairment) => {
      log(impairment ? `The runtime is impaired: ${impairment.message}` : "The runtime can do its work again.");
      services.changes.notify();
    });
  }

  get isStopping(): boolean {
    return this.#isStopping;
  }

  get stopBegun(): Promise<void> {
    return this.#stopBegun.promise;
  }

  /** Resolves when each version that has just been deployed has run for long enough to count as started, or has failed. */
  async untilTried(): Promise<void> {
    for (const feature of this.features) await feature.untilTried?.();
  }

  describeUndeclared(): string[] {
    return this.features.flatMap((feature) => feature.describeUndeclared?.() ?? []);
  }

  /**
   * Refuses new work, gives what is under way its time to finish, ends the rest, and exits. The client that has asked
   * for the stop shows the user what was cut short. If there is no such client, the next runtime does.
   */
  async stop(why: string, { requester, exitCode = 0 }: StopOptions = {}): Promise<void> {
    if (this.#isStopping) return;
    this.#isStopping = true;
    this.#stopBegun.resolve();
    log(`Stopping, because ${why}.`);
    this.#record.noteStopping(why);
    const { store, workspace, clock, production } = this.services;
    const report = new StopReport(DRAIN_MS, clock, log);
    const secondSignal = await this.#endWork(report);
    await report.step("save the runtime's records", STEP_MS, () => store.settled());
    await report.step("remove the runtime's files", STEP_MS, async () => {
      await this.#addressFile.withdraw();
      this.install.removeCopy();
      if (workspace.isTemporary) rmSync(workspace.stateFolder, { recursive: true, force: true });
    });

    const { warnings } = report;
    const isRequesterThere = requester !== undefined && this.#control.sessions.has(requester);
    this.#record.noteStopped(isRequesterThere ? [] : warnings);
    const told = [...this.#control.sessions].map((session) => session.send({ event: "stopping", warnings }));
    await settlesWithin(Promise.all(told), FAREWELL_MS);
    production?.say("Stopped.");
    await production?.flush();
    // The clients' connections end with the process, so whoever waits for that finds the lock free.
    process.exit(secondSignal ? 128 + constants.signals[secondSignal] : exitCode);
  }

  /** Gives the name of the second signal, if one has cut the work short. */
  async #endWork(report: StopReport): Promise<NodeJS.Signals | undefined> {
    const { supervisor, sockets, bundler, clusters, changes } = this.services;
    const { features, workers } = this;
    const inStage = (
      what: string,
      limitMs: number | undefined,
      tasks: (() => unknown)[],
    ): Promise<NodeJS.Signals | undefined> => {
      const steps = Promise.all(tasks.map((task) => report.step(what, limitMs, task)));
      return Promise.race([workers.shutdown.insisted, steps.then(() => undefined)]);
    };

    const drained = inStage(
      "finish the work under way",
      undefined,
      features.map((feature) => () => feature.drain?.(report)),
    );
    changes.notify();
    if (!(await settlesWithin(drained, QUICK_DRAIN_MS))) log(this.#describeWait());
    await drained;
    await inStage("close the actors' sockets", STEP_MS, [() => sockets.drain(report)]);
    this.stopping.abort(runtimeStopped());
    // Workers keep their connections, since their last calls and clean-ups may need the runtime.
    const clients = [...this.#control.sessions].filter(({ role }) => role !== "worker");
    const answered = Promise.all(clients.map((session) => session.announceStop()));
    const stopped = inStage("end everything in good order", STEP_MS, [
      () => supervisor.stopAll(report),
      ...features.map((feature) => () => feature.stop?.(report)),
    ]);
    workers.shutdown.release();
    const secondSignal = await stopped;
    if (secondSignal) {
      report.cutShort(
        `A second signal (${secondSignal}) ended the requests, calls and onStop hooks that were under way.`,
      );
    }
    await Promise.all([
      report.step("end the workers", STEP_MS, () => workers.close()),
      ...features.map((feature) => report.step("close its connections", STEP_MS, () => feature.close?.())),
      report.step("end the compiler", STEP_MS, () => bundler.close()),
      report.step("give back the clusters' allocations", DRAIN_MS, () => clusters.close(runtimeStopped())),
    ]);
    await report.step("answer every request under way", FAREWELL_MS, () => answered);
    const struck = workers.endedByShutdown;
    if (struck > 0) log(`${count(struck, "worker")} died of the same signal, and so ran no onStop.`);
    return secondSignal;
  }

  #describeWait(): string {
    const sentences = this.features.flatMap((feature) => feature.describeDrain?.() ?? []);
    return sentences.join(" ") || `It gives actors and jobs up to ${DRAIN_MS / 1000} s to end.`;
  }

  /** Tells the user how the previous runtime ended, and sees to it that the next runtime can do the same. */
  #takeOverRecord(): void {
    const { crash, warnings } = this.#record.begin();
    this.warnings.push(...warnings.map((warning) => `At the last stop: ${warning}`));
    this.#crash = crash;
    if (crash) this.services.events.add("failure", `${describeCrash(crash)} ${CRASH_LOSSES}`, rowId.runtime);
    process.on("uncaughtExceptionMonitor", (error) => this.#record.noteUncaught(error));
  }

  async #open(): Promise<ControlAddress> {
    const url = await this.#control.listen();
    this.#takeOverRecord();
    for (const feature of this.features) feature.begin?.(this.#crash);
    await this.#addressFile.publish(url, this.#control.token);
    log(
      `Troupe ${VERSION} listens on ${url}, as process ${process.pid} of Node ${process.versions.node} (${process.execPath}).`,
    );

    this.#refillStartReserve();
    this.services.changes.subscribe(() => this.#stopWhenUnused());
    this.#stopWhenUnused();
    setInterval(() => this.#doChore(() => this.#watch()), WATCH_MS);
    const tidy = (): void => void tidyUp(this.services, this.features).catch((error: unknown) => console.error(error));
    setTimeout(tidy, 5000);
    setInterval(tidy, TIDY_MS);
    return { url, token: this.#control.token };
  }

  async #greeted(session: Session): Promise<void> {
    if (this.stopping.signal.aborted && session.role !== "worker") void session.announceStop();
    void this.#keepUp();
    if (session.pid === this.#awaitedPid && !this.services.production) this.#awaitedPid = undefined;
    if (session.role === "program") await this.#addressFile.markUsedByProgram().catch(ignore);
    this.#stopWhenUnused();
  }

  #stopWhenUnused(): void {
    const has = (wanted: ClientRole): boolean => [...this.#control.sessions].some(({ role }) => role === wanted);
    const isAwaited = this.#awaitedPid !== undefined && isRunning(this.#awaitedPid);
    const hasLostProgram = this.services.workspace.isTemporary && !has("program") && !isAwaited;
    const hasLostEditors = this.#addressFile.isEditorOnly && !has("editor");
    for (const feature of this.features) feature.setInUse?.(!hasLostProgram && !hasLostEditors);
    if (hasLostProgram) {
      this.#idleTimer ??= setTimeout(
        () => void this.stop("the program that it was made for has gone"),
        TEMPORARY_STOP_MS,
      );
    } else if (hasLostEditors && !this.features.some((feature) => feature.isBusy?.())) {
      this.#idleTimer ??= setTimeout(() => void this.stop("the last editor window has gone"), IDLE_STOP_S * 1000);
    } else {
      clearTimeout(this.#idleTimer);
      this.#idleTimer = undefined;
    }
  }

  async #checkUp(): Promise<void> {
    this.#doChore(() => refreshOutdatedCode(this.services, this.features));
    this.#refillStartReserve();
    await this.#keepUp();
  }

  #refillStartReserve(): void {
    this.#doChore(() => new StartReserve(this.services.workspace).refill());
  }

  async #keepUp(): Promise<void> {
    // A stop removes the sockets and the copy of the install, which must not be made again.
    if (!this.stopping.signal.aborted) await this.#upkeep.check();
  }

  /** A chore fails while the system is short of descriptors, or the disk falters. That must not end the runtime. */
  #doChore(chore: () => void): void {
    try {
      chore();
    } catch (error) {
      const failure = messageOf(error);
      if (failure !== this.#lastChoreFailure) log(`A routine check failed, and will be tried again: ${failure}`);
      this.#lastChoreFailure = failure;
    }
  }

  #watch(): void {
    if (this.#addressFile.isStateFolderIntact()) {
      void this.#addressFile.repair().catch(ignore);
      this.#record.noteAlive();
      this.#stopWhenUnused();
      void this.#checkUp();
      return;
    }
    // An orderly stop would write to paths that may be another runtime's by now. The workers end with this process.
    for (const session of this.#control.sessions) void session.announceStop();
    log("Exiting, because the state folder was deleted or moved.");
    this.#record.noteStopped([]);
    // A service manager starts a server again only if it has failed.
    process.exit(this.services.production ? 1 : 0);
  }
}

function describeCrash({ pid, cause, atMs }: RuntimeCrash): string {
  return `The previous runtime (process ${pid}, last seen at ${new Date(atMs).toISOString()}) crashed: ${cause}.`;
}
