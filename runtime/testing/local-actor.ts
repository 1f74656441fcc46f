import { setImmediate as nextTurn } from "node:timers/promises";
import { ChangeNotifier } from "../base/change-notifier";
import { settlesWithin } from "../base/deferred";
import { messageOf } from "../base/thrown";
import { Closing } from "../contracts/actors/sockets";
import { troupeError, TroupeError } from "../contracts/errors/errors";
import type { StartInfo } from "../contracts/worker";
import { Frame } from "../rpc/frames";
import type { IncomingCall } from "../rpc/incoming-call";
import type { Probe } from "../rpc/run";
import { actorDied } from "../server/actors/death";
import { AlarmCall } from "../worker/actors/alarm-call";
import type { DurableStore } from "../worker/actors/durable-store";
import { SocketCall } from "../worker/actors/sockets/socket-call";
import { AlarmFailures } from "./alarm-failures";
import { ClassWatcher } from "./class-watcher";
import { addToDirectory, closedError, removeFromDirectory } from "./directory";
import { LocalRoute, type RouteEnd } from "./local-route";
import { LocalRun } from "./local-run";
import { LocalSockets } from "./local-sockets";
import type { ClockUser } from "./manual-clock";
import type { Plan } from "./plan";
import { outsideScopes } from "./scope";
import { removeScratchFolder } from "./scratch-folder";
import { Transitions } from "./transitions";

/** How long running calls and `onStop` get in a restart, as they do in the runtime. */
const STOP_MS = 5000;
/** A call that is still running at the end of a test most likely waits for a mock that will never answer. */
const CLOSE_AMID_CALLS_MS = 250;

/**
 * Does for one test actor what the runtime does for a real one: it starts and ends the actor's runs, one after another.
 * There is always a run with an open store, so that a test can read the entries of an actor that is dead.
 */
export class LocalActor implements RouteEnd, ClockUser {
  readonly watcher: ClassWatcher;
  readonly route: LocalRoute;
  readonly sockets: LocalSockets;
  /** The first start. */
  readonly started: Promise<void>;

  #run: LocalRun;
  #start: StartInfo = { restarts: 0, isRestart: false, hasSockets: true };
  readonly #transitions = new Transitions();
  /** Resolves once the earlier runs have given up what they owned. */
  #cleanedUp: Promise<unknown> = Promise.resolve();
  #takesCalls = false;
  #death: Error | undefined;
  /** Notified when the actor begins to take calls, or dies. */
  readonly #availability = new ChangeNotifier();
  #endReason = "";
  #closing: Promise<void> | undefined;
  #waits = 0;
  readonly #alarmFailures: AlarmFailures;

  constructor(private readonly plan: Plan) {
    this.watcher = new ClassWatcher(plan);
    this.#alarmFailures = new AlarmFailures(this.watcher);
    this.route = new LocalRoute(plan, this);
    this.sockets = new LocalSockets(plan, this);
    this.#run = this.#newRun();
    plan.clock.users.add(this);
    addToDirectory(plan.id, { ...plan.names, Class: plan.Class, key: plan.key, handle: this.route.handle });
    this.started = this.#enqueue(() => this.#startRun());
  }

  get store(): DurableStore | undefined {
    if (this.#run.hasEnded) throw closedError(this.plan.subject);
    return this.#run.store;
  }

  get methods(): readonly string[] {
    return this.#run.methods;
  }

  restart(): Promise<void> {
    if (this.#closing) return Promise.reject(closedError(this.plan.subject));
    return this.#enqueue(async () => {
      if (!(await this.#stopRun(STOP_MS))) return;
      this.#replaceRun("it was restarted.");
      await this.#startRun();
    });
  }

  async crash(): Promise<void> {
    if (this.#closing) throw closedError(this.plan.subject);
    // The calls that the test has just made get to begin. A start or a stop that is under way is not waited for.
    await this.#letCallsArrive();
    this.#start = { ...this.#start, restarts: this.#start.restarts + 1 };
    this.#replaceRun("the test crashed it.");
    this.#transitions.interrupt();
    await this.#enqueue(() => this.#startRun());
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async whenAlive(): Promise<void> {
    await this.#availability.until(() => this.#takesCalls || this.#death !== undefined);
    if (this.#death) throw this.#death;
  }

  interruption(): Error {
    const message = `${this.plan.subject} could not finish the call, which may or may not have run: ${this.#endReason}`;
    return this.#death ?? troupeError("ACTOR_UNAVAILABLE", message);
  }

  enter(task: () => void): void {
    this.#run.scope.enter(task);
  }

  receive(call: IncomingCall): void {
    if (!this.#takesCalls || this.#death) return call.giveUp(Frame.returned);
    this.plan.clock.noteCall();
    this.#run.host.receive(call);
  }

  probe(call: IncomingCall, probe: Probe): void {
    this.#run.host.probe(call, probe);
  }

  setAwaited(isAwaited: boolean): void {
    this.#waits += isAwaited ? 1 : -1;
    this.#run.scope.timers.setAwaited(this.#waits > 0);
  }

  alarmTimes(): number[] {
    if (this.#death) return [];
    const alarms = [...(this.#run.store?.stored.allAlarms() ?? [])];
    return alarms.filter(({ failure }) => failure === undefined).map(({ atMs }) => atMs);
  }

  whenQuiet(): Promise<void> {
    return this.#transitions.whenIdle(() => this.waitFor(this.#run.whenQuiet()));
  }

  takeAlarmFailures(): unknown[] {
    return this.#alarmFailures.take(this.#run.store?.stored.failedAlarms ?? []);
  }

  /** Lets the actor's timers keep the process alive until the promise has settled. */
  waitFor<Value>(promise: Promise<Value>): Promise<Value> {
    this.setAwaited(true);
    return promise.finally(() => this.setAwaited(false));
  }

  #enqueue(transition: () => Promise<unknown>): Promise<void> {
    return outsideScopes(() => this.waitFor(this.#transitions.enqueue(transition)));
  }

  #newRun(): LocalRun {
    const run = new LocalRun(this.plan, this.#start, {
      load: () => this.watcher.load(),
      socketKeeper: this.sockets.link,
      received: (call, answered) => {
        if (call instanceof SocketCall) this.sockets.follow(call, answered);
        if (call instanceof AlarmCall) void answered.then(() => this.#alarmFailures.noteTry(call));
      },
      exitRequested: (reason) => this.#exit(reason),
    });
    run.scope.timers.setAwaited(this.#waits > 0);
    return run;
  }

  #replaceRun(reason: string): void {
    this.#abandonRun(reason);
    this.#start = { ...this.#start, isRestart: true };
    this.#run = this.#newRun();
  }

  async #startRun(): Promise<void> {
    const run = this.#run;
    this.#death = undefined;
    try {
      await run.startAfter(this.#cleanedUp);
    } catch (error) {
      if (run.hasEnded) return;
      const details = error instanceof TroupeError ? { cause: error.cause ?? error, location: error.location } : {};
      const death = actorDied(this.plan.subject, { message: messageOf(error) }, details);
      this.#replaceRun(death.message);
      this.#die(death, Closing.failed);
      throw death;
    }
    if (run.hasEnded) return;
    this.#takesCalls = true;
    this.#availability.notify();
    this.sockets.link.deliverTo((delivery) => {
      this.plan.clock.noteCall();
      this.enter(() => run.host.deliver(delivery));
    });
    if (this.plan.key) await run.wake(this.plan.key);
  }

  /** Gives false if a crash or `close` has ended the run meanwhile. */
  async #stopRun(limitMs: number): Promise<boolean> {
    const run = this.#run;
    await this.#letCallsArrive();
    if (run.hasEnded) return false;
    if (!this.#takesCalls) return true;
    this.#takeNoCalls();
    if (!(await settlesWithin(run.stop(), limitMs))) {
      console.warn(
        `${this.plan.subject} did not stop within ${limitMs / 1000} s, so its calls or its onStop were cut short.`,
      );
    }
    return !run.hasEnded;
  }

  #abandonRun(reason: string): void {
    this.#endReason = reason;
    this.route.excuseUnanswered();
    this.#takeNoCalls();
    this.#run.abandon();
    this.#cleanedUp = Promise.all([this.#cleanedUp, this.#run.scope.cleanedUp]);
  }

  #takeNoCalls(): void {
    this.#takesCalls = false;
    this.sockets.link.deliverTo(undefined);
  }

  #die(death: Error, closing: Closing): void {
    this.#death = death;
    this.#availability.notify();
    this.sockets.dropAll(closing, death);
  }

  /** A call or a socket's event takes one turn of the event loop to arrive, and what it does at once takes another. */
  async #letCallsArrive(): Promise<void> {
    await nextTurn();
    await nextTurn();
  }

  #exit(reason: string): void {
    const death = actorDied(this.plan.subject, { message: reason });
    this.#death = death;
    void this.#enqueue(async () => {
      if (!(await this.#stopRun(STOP_MS))) return;
      this.#replaceRun(reason);
      this.#die(death, Closing.ended);
    });
  }

  async #close(): Promise<void> {
    await this.#letCallsArrive();
    const limitMs = this.#run.hasCalls ? CLOSE_AMID_CALLS_MS : STOP_MS;
    if (await settlesWithin(this.#transitions.whenIdle(), limitMs)) await this.#enqueue(() => this.#stopRun(limitMs));
    const death = closedError(this.plan.subject);
    this.#transitions.interrupt();
    this.#abandonRun(death.message);
    this.#die(death, Closing.ended);
    this.plan.clock.users.delete(this);
    removeFromDirectory(this.plan.id);
    removeScratchFolder(this.plan.folder);
    await this.#cleanedUp;
  }
}
