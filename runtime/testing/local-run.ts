import { setImmediate as nextTurn } from "node:timers/promises";
import { deferred, ignore, settlesWithin } from "../base/deferred";
import type { UserClass } from "../contracts/actors/classes";
import type { SocketKeeper } from "../contracts/actors/socket-traffic";
import { hasCode } from "../contracts/errors/errors";
import type { StartInfo } from "../contracts/worker";
import { IncomingCall } from "../rpc/incoming-call";
import { trackRuns } from "../rpc/run";
import { ActorHost } from "../worker/actors/actor-host";
import { AlarmCall } from "../worker/actors/alarm-call";
import type { DurableStore } from "../worker/actors/durable-store";
import { FamilyHost } from "../worker/actors/family-host";
import { methodNameOf } from "../worker/actors/instance";
import type { TestStoreServices } from "../worker/actors/open-store";
import type { HostServices } from "../worker/host";
import { revive } from "./directory";
import type { Plan } from "./plan";
import { Scope } from "./scope";

/** What a run needs of the actor that outlasts it. */
export interface RunListener {
  readonly socketKeeper: SocketKeeper;
  load(): UserClass;
  /** The host has got a call, an alarm or a socket's event. */
  received(call: IncomingCall, answered: Promise<void>): void;
  exitRequested(reason: string): void;
}

const SLOW_ALARM_MS = 1500;

/** One run of a test actor: the host that a worker would have, in a scope that stands in for the worker's process. */
export class LocalRun {
  readonly scope: Scope;
  readonly host: ActorHost | FamilyHost;
  /** Open from the construction until `abandon`. */
  store: DurableStore | undefined;
  /** The names of the user's methods. Set once the run has started. */
  methods: readonly string[] = [];
  readonly #unanswered = new Map<IncomingCall, Promise<void>>();

  constructor(
    { host, env, clock, isDurableByDefault }: Plan,
    start: StartInfo,
    private readonly listener: RunListener,
  ) {
    trackRuns();
    this.scope = new Scope({ env, readTime: () => clock.time.readForActor() });
    const services: HostServices & TestStoreServices = {
      start,
      socket: "",
      clock: clock.forHosts,
      revive,
      socketKeeper: listener.socketKeeper,
      load: () => Promise.resolve(listener.load()),
      loadDeployable: () => Promise.reject(new Error("A test actor is no deployment.")),
      partFromCallers: () => Promise.resolve(),
      report: ({ exit }) => Promise.resolve(exit === undefined ? undefined : listener.exitRequested(exit)),
      storeOptions: { isThrowaway: true, mayKeepNothing: isDurableByDefault },
      storeOpened: (store) => {
        this.store = store;
      },
    };
    this.host = this.scope.enter(() => new (host.role === "family" ? FamilyHost : ActorHost)(host, services));
    this.#watchCalls();
  }

  get hasEnded(): boolean {
    return this.scope.hasEnded;
  }

  get hasCalls(): boolean {
    return [...this.#unanswered.keys()].some(({ isStreaming }) => !isStreaming);
  }

  async startAfter(ready: Promise<unknown>): Promise<void> {
    await ready;
    if (!this.hasEnded) await this.scope.untilEnd(this.#startHost());
  }

  /** A family makes a member for its first call. This call then finds no method, which is of no concern. */
  async wake(key: string): Promise<void> {
    const call = new WakingCall(key);
    this.scope.enter(() => this.host.receive(call));
    await this.scope.untilEnd(Promise.resolve(this.#unanswered.get(call)));
    if (!this.hasEnded && hasCode(call.error, "ACTOR_DIED")) throw call.error;
  }

  stop(): Promise<void> {
    return this.scope.untilEnd(this.scope.enter(() => this.host.stop("leaving")));
  }

  /** Doing this twice is harmless. */
  abandon(): void {
    if (this.scope.hasEnded) return;
    this.scope.enter(() => this.host.abandon());
    this.scope.end();
  }

  /** Resolves once no alarm rings, and the commit that was scheduled is over. */
  async whenQuiet(): Promise<void> {
    let ringing: Promise<void>[] = [];
    do {
      if (ringing.length > 0) await this.#waitForAlarms(this.scope.untilEnd(Promise.all(ringing)));
      await nextTurn();
      if (this.hasEnded) return;
      await this.store?.committed();
      ringing = [...this.#unanswered].filter(([call]) => call instanceof AlarmCall).map(([, answered]) => answered);
    } while (ringing.length > 0);
  }

  async #startHost(): Promise<void> {
    this.methods = await this.scope.enter(() => this.host.start());
  }

  /** The test's own timeout would not say what the clock waits for. */
  async #waitForAlarms(rung: Promise<unknown>): Promise<void> {
    if (await settlesWithin(rung, SLOW_ALARM_MS)) return;
    const calls = [...new Set([...this.#unanswered.keys()].map((call) => `${methodNameOf(call)}()`))].join(", ");
    const advice = "An alarm waits for a free slot, and a setTimeout under fake timers waits for the test.";
    console.warn(`The clock has waited ${SLOW_ALARM_MS / 1000} s for these calls to finish: ${calls}. ${advice}`);
    await rung;
  }

  /** A host passes its own alarms and socket events to `receive` too, so all that the actor does goes by there. */
  #watchCalls(): void {
    const receive = this.host.receive.bind(this.host);
    this.host.receive = (call) => {
      // A family receives a call again that it has held back.
      if (!this.#unanswered.has(call)) this.#watch(call);
      receive(call);
    };
  }

  #watch(call: IncomingCall): void {
    const answered = deferred();
    const answerWith = call.answerWith.bind(call);
    call.answerWith = (frame) => {
      answerWith(frame);
      this.#unanswered.delete(call);
      answered.resolve();
    };
    this.#unanswered.set(call, answered.promise);
    this.listener.received(call, answered.promise);
  }
}

class WakingCall extends IncomingCall {
  error: unknown;

  constructor(key: string) {
    super({ reply: ignore }, 0, "", key, "constructor", undefined, []);
  }

  override errorFrame(error: unknown): Uint8Array {
    this.error = error;
    return super.errorFrame(error);
  }
}
