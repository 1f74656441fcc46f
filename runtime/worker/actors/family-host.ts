import { sleep, systemClock, type Timer } from "../../base/clock";
import { methodsOf } from "../../contracts/actors/classes";
import type { SocketDelivery } from "../../contracts/actors/socket-traffic";
import { Closing } from "../../contracts/actors/sockets";
import { troupeError } from "../../contracts/errors/errors";
import { type Inspection, SystemMethod } from "../../contracts/system-methods";
import { decodeValue } from "../../contracts/values/value-reader";
import type { ActorHostSpec, HostReport, StopReason } from "../../contracts/worker";
import type { IncomingCall } from "../../rpc/incoming-call";
import type { Probe } from "../../rpc/run";
import type { Host, HostServices } from "../host";
import { Reporter } from "../reporter";
import { AlarmCall } from "./alarm-call";
import type { Blockage } from "./concurrency-group";
import type { DurableStore } from "./durable-store";
import { FamilyMembers, isFromMember } from "./family-members";
import type { Instance } from "./instance";
import { turnAway } from "./mailbox";
import { MemberCommands } from "./member-commands";
import { openStore, startAlarms } from "./open-store";
import { SocketHub } from "./sockets/socket-hub";
import { Stalls } from "./stalls";
import { inspectEntries } from "./storage/entry-pages";
import { classOf } from "./user-class";

const DRAIN_POLL_MS = 5;
/** In a stop, idle members stay for this long while others are busy, since those may still call them. */
const IDLE_GRACE_MS = 1000;
/** A member that is not durable has forgotten everything if it is woken again, so it stays longer where there is time. */
const VOLATILE_IDLE_GRACE_MS = 10_000;
const SWEEPS_UNTIL_SLEEP = 4;

/**
 * Serves calls to a family: one instance for each key, made on the first call with that key. A durable member that is
 * idle goes to sleep, which means that it leaves memory until its next call.
 */
export class FamilyHost implements Host {
  readonly #commands = new MemberCommands({
    execute: (commands) => this.#execute(commands),
    receive: (call) => this.receive(call),
  });
  readonly #store: DurableStore | undefined;
  readonly #members: FamilyMembers;
  readonly #reporter: Reporter;
  readonly #stalls: Stalls;
  readonly #socketHub: SocketHub;
  #sweeper: Timer | undefined;
  #closedFor: StopReason | undefined;
  /** True during the first part of a stop, in which members finish their calls and may still call each other. */
  #isDraining = false;

  constructor(
    private readonly spec: ActorHostSpec,
    private readonly services: HostServices,
  ) {
    this.#reporter = new Reporter(services, () => this.#report());
    this.#stalls = new Stalls(services.clock, spec);
    this.#socketHub = new SocketHub(services.socketKeeper, services.revive, () => this.#reporter.touch());
    this.#store = openStore(spec, services, this.#reporter, this.#socketHub);
    this.#members = new FamilyMembers(spec, services.start, this.#store, this.#socketHub, () => this.#reporter.touch());
  }

  async start(): Promise<string[]> {
    if (this.services.start.hasSockets) await this.#socketHub.resume(this.#store?.stored.outputs() ?? []);
    this.#store?.stored.forgetAllOutputs();
    this.#members.userClass = await classOf(this.spec.code, this.services);
    await this.#reporter.flush();
    if (this.#store) {
      const periodMs = (this.spec.sleepAfterS * 1000) / SWEEPS_UNTIL_SLEEP;
      this.#sweeper = this.services.clock.every(periodMs, () => this.#sweep());
      startAlarms(this.#store, this.#reporter, (call) => this.receive(call));
    }
    return methodsOf(this.#members.userClass.prototype);
  }

  receive(call: IncomingCall): void {
    // A member may need to call another member in order to finish its own call.
    if (this.#closedFor && !isFromMember(call)) return turnAway(call, this.#closedFor);
    if (this.#closedFor && !this.#isDraining) {
      const message = `Member "${call.key}" cannot be called now: its family is stopping.`;
      return call.reject(troupeError("ACTOR_UNAVAILABLE", message));
    }
    this.#reporter.touch();
    // An alarm that waited for a reset would make the member again.
    if (!(call instanceof AlarmCall) && this.#commands.holdBack(call)) return;
    try {
      this.#serve(call);
    } catch (error) {
      call.reject(error);
    }
  }

  deliver(delivery: SocketDelivery): void {
    this.#socketHub.receive(delivery, (call) => this.receive(call));
  }

  probe(call: IncomingCall, probe: Probe): void {
    this.#members.serving.get(call.key)?.instance.mailbox.probe(call, probe);
  }

  async stop(reason: StopReason): Promise<void> {
    this.#closedFor = reason;
    // The runtime is told what this stop loses, and the log has what was lost before.
    this.#members.unsaved = 0;
    this.#sweeper?.cancel();
    this.#store?.alarmScheduler.stop();
    void this.#reporter.flush();
    for (const call of this.#commands.takeAll()) turnAway(call, reason);
    await this.#drain(reason);
    for (const { mailbox } of this.#instances()) mailbox.close(reason);
    await this.#members.retireAll();
    if (this.#members.unsaved > 0) await this.#reporter.flush();
  }

  abandon(): void {
    this.#isDraining = false;
    this.#sweeper?.cancel();
    for (const call of this.#commands.takeAll()) turnAway(call, "leaving");
    this.#members.abandonAll();
    this.#store?.close();
    this.#socketHub.close();
    this.#reporter.stop();
  }

  /** Waits until no member is busy. A call may never finish, so the idle members do not wait long to be saved. */
  async #drain(reason: StopReason): Promise<void> {
    this.#isDraining = true;
    for (const { mailbox } of this.#instances()) {
      for (const call of mailbox.takeQueued((queued) => !isFromMember(queued))) turnAway(call, reason);
    }
    const graceMs = this.#store || reason === "stopping" ? IDLE_GRACE_MS : VOLATILE_IDLE_GRACE_MS;
    const startedMs = systemClock.monotonicMs();
    while (this.#mustWaitForMembers()) {
      await sleep(systemClock, DRAIN_POLL_MS);
      if (systemClock.monotonicMs() - startedMs > graceMs) await this.#retireIdle(reason);
    }
    this.#isDraining = false;
  }

  /** A member with a stream is idle too. The calls that wait behind its stream have not started, and are turned away. */
  #retireIdle(reason: StopReason): Promise<void> {
    return this.#members.retireWhere(({ instance }) => {
      if (isBusy(instance)) return false;
      instance.mailbox.close(reason);
      return true;
    });
  }

  #serve(call: IncomingCall): void {
    const { key, method } = call;
    switch (method) {
      case SystemMethod.keys:
        return call.resolve(this.#keys());
      case SystemMethod.inspect:
        return call.resolve(this.#inspect(key, call.args[0]));
      case SystemMethod.kill:
      case SystemMethod.reset:
        return this.#commands.add(call);
      default:
        return this.#members.post(call);
    }
  }

  /** Carries out kills and resets. A member whose reset cannot be stored goes on as it was. */
  #execute(commands: readonly IncomingCall[]): void {
    const resets = commands.filter(({ method }) => method === SystemMethod.reset);
    // The messages of the calls that have finished must leave before their sockets are closed.
    this.#store?.commit();
    const missing = new Set(commands.filter(({ key }) => !this.#has(key)));
    try {
      this.#store?.discard(resets.map(({ key }) => key));
    } catch (error) {
      for (const reset of resets) reset.reject(error);
    }
    for (const { key, method, isAnswered } of commands) {
      if (isAnswered) continue;
      const isReset = method === SystemMethod.reset;
      this.#socketHub.drop(this.#socketHub.sockets.ofMember(key), isReset ? Closing.reset : Closing.ended);
      this.#members.kill(key, isReset ? "it was reset." : "it was killed.");
    }
    // A successor may start at once, and must find all that its predecessor has changed.
    this.#store?.commit();
    for (const command of commands) command.resolve({ isMissing: missing.has(command) });
    this.#reporter.touch();
  }

  #has(key: string): boolean {
    const stored = this.#store?.stored;
    return this.#members.serving.has(key) || (stored !== undefined && (stored.has(key) || stored.hasEntries(key)));
  }

  #keys(): string[] {
    const stored = this.#store?.stored.keys() ?? [];
    return [...new Set([...stored, ...this.#members.serving.keys()])];
  }

  #instances(): Instance[] {
    return [...this.#members.serving.values()].map(({ instance }) => instance);
  }

  /** `abandon` ends the wait. */
  #mustWaitForMembers(): boolean {
    return this.#isDraining && this.#instances().some(isBusy);
  }

  /** Looking at a member that is asleep does not wake it, and looking at an unknown key does not make one. */
  #inspect(key: string, entryOptions: unknown): Inspection {
    const instance = this.#members.serving.get(key)?.instance;
    if (instance?.isReady) return instance.inspect(entryOptions);
    const stored = this.#store?.stateOf(key);
    const snapshot = this.#store?.stored.read(key);
    const state = snapshot && decodeValue(snapshot.state, this.services.revive);
    if (!instance && !snapshot) {
      throw troupeError("ACTOR_NOT_FOUND", `"${this.spec.name ?? ""}" has no member "${key}".`);
    }
    return {
      state,
      running: [],
      queued: instance?.mailbox.queued ?? 0,
      ...this.#socketHub.inspect(key),
      ...(stored?.drafts.alarms.inspect() ?? { alarms: {} }),
      ...inspectEntries(stored, entryOptions),
    };
  }

  #sweep(): void {
    for (const member of this.#members.serving.values()) {
      const { isReady, mailbox } = member.instance;
      const wasActive = member.durable?.background.takeActivity();
      if (!isReady || mailbox.isRunning || wasActive) member.idleSweeps = 0;
      else member.idleSweeps++;
    }
    // While nothing can be saved, a member that fell asleep would lose what its `onStop` changes.
    const mayFallAsleep = (): boolean => !this.#closedFor && !this.#store?.isFailing;
    void this.#members.retireWhere(({ idleSweeps }) => idleSweeps > SWEEPS_UNTIL_SLEEP && mayFallAsleep());
  }

  #report(): HostReport {
    let mailbox = 0;
    const blockages: Blockage[] = [];
    for (const { instance } of this.#members.serving.values()) {
      const { depth } = instance.mailbox;
      mailbox += depth;
      if (depth > 1) blockages.push(...instance.mailbox.blockages);
    }
    const { awake, unsaved, starts, failedStarts, failures } = this.#members;
    const total = Math.max(awake, this.#store?.stored.size ?? 0);
    const stored = this.#store?.report();
    const isOnlyKey = (key: string): boolean => total <= 1 && this.#keys().every((each) => each === key);
    const startImpairment = failedStarts.impairment(isOnlyKey);
    const warnings = [
      failures.text,
      !startImpairment && failedStarts.warning,
      this.#socketHub.hookFailures.text,
      this.#stalls.look(blockages),
      this.#store?.alarmScheduler.delays.warning(),
      stored?.warning,
    ];
    return {
      ...stored,
      mailbox,
      members: { awake, total },
      unsaved: this.#closedFor && unsaved,
      warning: warnings.filter(Boolean).join(" ") || undefined,
      impairment: stored?.impairment ?? starts.impairment ?? startImpairment,
    };
  }
}

/** Streams may be endless, so a stop does not wait for them as it does for other calls. */
function isBusy({ isReady, mailbox }: Instance): boolean {
  return !isReady || mailbox.running.some(({ isStreaming }) => !isStreaming);
}
