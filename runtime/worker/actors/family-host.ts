import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { ignore, settlesWithin } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { methodsOf, type UserClass } from "../../contracts/actors/classes";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import { type Inspection, SystemMethod } from "../../contracts/system-methods";
import { decodeValue } from "../../contracts/values/value-reader";
import type { ActorHostSpec, HostReport, StopReason } from "../../contracts/worker";
import type { IncomingCall } from "../../rpc/incoming-call";
import type { Probe } from "../../rpc/run";
import type { Host, HostServices } from "../host";
import { Reporter } from "../reporter";
import { AlarmCall } from "./alarm-call";
import { noteWakingCall } from "./crash-witness";
import type { DurableStore } from "./durable-store";
import { Instance, STREAM_GRACE_MS } from "./instance";
import { giveUpAsLost, turnAway } from "./mailbox";
import { MemberCommands } from "./member-commands";
import { MethodProfiles } from "./method-profiles";
import { openStore, startAlarms } from "./open-store";
import { classOf } from "./user-class";

interface Member {
  readonly instance: Instance;
  /** How many sweeps have passed since the member's last call. */
  idleSweeps: number;
}

/** A member whose `onStop` is running, or whose last changes are not yet stored. */
interface LeavingMember {
  readonly instance: Instance;
  readonly gone: Promise<void>;
}

const DRAIN_POLL_MS = 5;
/** In a stop, idle members stay for this long while others are busy, since those may still call them. */
const IDLE_GRACE_MS = 1000;
/** A member that is not durable has forgotten everything if it is woken again, so it stays longer where there is time. */
const VOLATILE_IDLE_GRACE_MS = 10_000;
/** When many members leave, the family lets their changes be committed, and serves calls, this often. */
const RETIRE_BURST_MS = 25;
const SWEEPS_UNTIL_SLEEP = 4;
/** The time limit on a member's `onStop`. The member's next call has to wait for that hook. */
const RETIRE_MS = 10_000;

/**
 * Serves calls to a family: one instance for each key, made on the first call with that key. A durable member that is
 * idle goes to sleep, which means that it leaves memory until its next call.
 *
 * A key never has two instances that can store its state. A member's successor takes calls into its mailbox at once,
 * but starts only when its predecessor has stopped and stored its state.
 */
export class FamilyHost implements Host {
  readonly #members = new Map<string, Member>();
  readonly #leaving = new Map<string, LeavingMember>();
  readonly #profiles = new MethodProfiles();
  readonly #commands = new MemberCommands({
    execute: (commands) => this.#execute(commands),
    receive: (call) => this.receive(call),
  });
  readonly #store: DurableStore | undefined;
  readonly #reporter: Reporter;
  #class!: UserClass;
  #sweeper: NodeJS.Timeout | undefined;
  #closedFor: StopReason | undefined;
  /** True during the first part of a stop, in which members finish their calls and may still call each other. */
  #isDraining = false;

  constructor(
    private readonly spec: ActorHostSpec,
    private readonly services: HostServices,
  ) {
    this.#reporter = new Reporter(services, () => this.#report());
    this.#store = openStore(spec, services, this.#reporter);
  }

  async start(): Promise<string[]> {
    this.#class = await classOf(this.spec.code, this.services);
    await this.#reporter.flush();
    if (this.#store) {
      this.#sweeper = setInterval(() => this.#sweep(), (this.spec.sleepAfterS * 1000) / SWEEPS_UNTIL_SLEEP);
      startAlarms(this.#store, this.#reporter, (call) => this.receive(call));
    }
    return methodsOf(this.#class.prototype);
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

  probe(call: IncomingCall, probe: Probe): void {
    this.#members.get(call.key)?.instance.mailbox.probe(call, probe);
  }

  async stop(reason: StopReason): Promise<void> {
    this.#closedFor = reason;
    clearInterval(this.#sweeper);
    this.#store?.alarmScheduler.stop();
    void this.#reporter.flush();
    for (const call of this.#commands.takeAll()) turnAway(call, reason);
    await this.#drain(reason);
    for (const { mailbox } of this.#instances()) mailbox.close(reason);
    await this.#retireWhere(() => true);
    await Promise.all([...this.#leaving.values()].map(({ gone }) => gone));
  }

  abandon(): void {
    this.#isDraining = false;
    clearInterval(this.#sweeper);
    for (const call of this.#commands.takeAll()) turnAway(call, "leaving");
    for (const { instance } of [...this.#members.values(), ...this.#leaving.values()]) instance.abandon();
    this.#members.clear();
    this.#store?.close();
    this.#reporter.stop();
  }

  /** Waits until no member is busy. A call may never finish, so the idle members do not wait long to be saved. */
  async #drain(reason: StopReason): Promise<void> {
    this.#isDraining = true;
    for (const { mailbox } of this.#instances()) {
      for (const call of mailbox.takeQueued((queued) => !isFromMember(queued))) turnAway(call, reason);
    }
    const graceMs = this.#store || reason === "stopping" ? IDLE_GRACE_MS : VOLATILE_IDLE_GRACE_MS;
    const startedMs = performance.now();
    while (this.#mustWaitForMembers()) {
      await sleep(DRAIN_POLL_MS);
      if (performance.now() - startedMs > graceMs) await this.#retireIdle(reason);
    }
    this.#isDraining = false;
  }

  /** A member with a stream is idle too. The calls that wait behind its stream have not started, and are turned away. */
  #retireIdle(reason: StopReason): Promise<void> {
    return this.#retireWhere(({ instance }) => {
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
        return call.resolve(this.#inspect(key));
      case SystemMethod.kill:
      case SystemMethod.reset:
        return this.#commands.add(call);
      default: {
        const member = this.#members.get(key) ?? this.#wake(call);
        member.idleSweeps = 0;
        member.instance.mailbox.post(call);
      }
    }
  }

  /** Carries out kills and resets. A member whose reset cannot be stored goes on as it was. */
  #execute(commands: readonly IncomingCall[]): void {
    const resets = commands.filter(({ method }) => method === SystemMethod.reset);
    try {
      this.#store?.discard(resets.map(({ key }) => key));
    } catch (error) {
      for (const reset of resets) reset.reject(error);
    }
    for (const { key, method, isAnswered } of commands) {
      if (!isAnswered) this.#kill(key, method === SystemMethod.reset ? "it was reset." : "it was killed.");
    }
    // A successor may start at once, and must find all that its predecessor has changed.
    this.#store?.commit();
    for (const command of commands) command.resolve(undefined);
    this.#reporter.touch();
  }

  #keys(): string[] {
    const stored = this.#store?.stored.keys() ?? [];
    return [...new Set([...stored, ...this.#members.keys()])];
  }

  #instances(): Instance[] {
    return [...this.#members.values()].map(({ instance }) => instance);
  }

  /** `abandon` ends the wait. */
  #mustWaitForMembers(): boolean {
    return this.#isDraining && this.#instances().some(isBusy);
  }

  #wake(firstCall: IncomingCall): Member {
    const { key } = firstCall;
    const { name, namespace, rules } = this.spec;
    const label = this.#labelOf(key);
    const durable = this.#store?.stateOf(key);
    const instance = new Instance({
      name,
      namespace,
      key,
      rules,
      durable,
      ...this.services.start,
      label,
      profiles: this.#profiles,
      onExit: () => this.#retire(key, member, this.#died(key, "it called exitActor().")),
    });
    // Only these calls can lead back to an alarm. To note any other would keep its arguments in memory for nothing.
    if (durable && (firstCall instanceof AlarmCall || isFromMember(firstCall))) noteWakingCall(instance, firstCall);
    const start = async (): Promise<void> => {
      await this.#leaving.get(key)?.gone;
      if (this.#members.get(key) === member) await instance.start(() => new this.#class(key));
    };
    // The start is put off, so that the member is registered and has its first call before any user code runs.
    Promise.resolve()
      .then(start)
      .catch((error: unknown) => {
        // An actor that fails to start stays dead, but a member is tried again by its next call.
        console.error(`${label}: ${messageOf(error)}`);
        if (this.#members.get(key) === member) this.#members.delete(key);
        instance.abandon((call) => call.reject(this.#died(key, messageOf(error), error)));
      });
    const member: Member = { instance, idleSweeps: 0 };
    this.#members.set(key, member);
    return member;
  }

  /**
   * Lets a member clean up and leave. The calls that it has left then fail with `error`, and later calls wake a
   * successor.
   */
  #retire(key: string, member: Member, error?: Error): void {
    if (this.#members.get(key) !== member) return;
    const { instance } = member;
    this.#members.delete(key);
    this.#leaving.set(key, { instance, gone: this.#seeOff(key, instance, error).catch(ignore) });
  }

  async #seeOff(key: string, instance: Instance, error: Error | undefined): Promise<void> {
    const answer = error && dismissWith(error);
    const isInTime = await settlesWithin(instance.stop(STREAM_GRACE_MS), RETIRE_MS);
    // A member that has been killed meanwhile has nothing left to cut short.
    if (this.#leaving.get(key)?.instance !== instance) return;
    if (!isInTime) {
      const loss = this.#store ? " What it changed since its last call is not saved." : "";
      console.error(
        `${this.#labelOf(key)}: onStop did not finish within ${RETIRE_MS / 1000} s, and was cut short.${loss}`,
      );
      instance.abandon(answer);
    }
    await this.#store?.committed();
    if (isInTime) instance.abandon(answer);
    if (this.#leaving.get(key)?.instance === instance) this.#leaving.delete(key);
    this.#reporter.touch();
  }

  /** Retires members in bursts. Each burst shares a commit, so that a deadline loses nothing of the bursts before it. */
  async #retireWhere(isChosen: (member: Member) => boolean): Promise<void> {
    let burstStartMs = performance.now();
    for (const [key, member] of this.#members) {
      if (!isChosen(member)) continue;
      this.#retire(key, member);
      if (performance.now() - burstStartMs < RETIRE_BURST_MS) continue;
      await nextTurn();
      this.#store?.commit();
      burstStartMs = performance.now();
    }
  }

  /** Ends a member at once, without its `onStop`, and also its predecessor if that is still leaving. */
  #kill(key: string, reason: string): void {
    const error = this.#died(key, reason);
    for (const member of [this.#members.get(key), this.#leaving.get(key)]) {
      member?.instance.abandon(dismissWith(error));
    }
    this.#members.delete(key);
    this.#leaving.delete(key);
  }

  /** Looking at a member that is asleep does not wake it, and looking at an unknown key does not make one. */
  #inspect(key: string): Inspection {
    const instance = this.#members.get(key)?.instance;
    if (instance?.isReady) return instance.inspect();
    const stored = this.#store?.stateOf(key).load();
    const state = stored?.saved && decodeValue(stored.saved.state, this.services.revive);
    if (!instance && !stored?.saved) {
      throw troupeError("ACTOR_NOT_FOUND", `"${this.spec.name ?? ""}" has no member "${key}".`);
    }
    return {
      state,
      running: [],
      queued: instance?.mailbox.queued ?? 0,
      ...(stored?.alarms.inspect() ?? { alarms: {} }),
    };
  }

  #sweep(): void {
    for (const member of this.#members.values()) {
      const { isReady, mailbox } = member.instance;
      if (!isReady || mailbox.isRunning) member.idleSweeps = 0;
      else member.idleSweeps++;
    }
    // While nothing can be saved, a member that fell asleep would lose what its `onStop` changes.
    const mayFallAsleep = (): boolean => !this.#closedFor && !this.#store?.isFailing;
    void this.#retireWhere(({ idleSweeps }) => idleSweeps > SWEEPS_UNTIL_SLEEP && mayFallAsleep());
  }

  /** A member counts as awake until its last changes are stored. */
  #report(): HostReport {
    let mailbox = 0;
    for (const { instance } of this.#members.values()) mailbox += instance.mailbox.depth;
    const leaving = [...this.#leaving.keys()].filter((key) => !this.#members.has(key));
    const awake = this.#members.size + leaving.length;
    const total = Math.max(awake, this.#store?.stored.size ?? 0);
    return { mailbox, members: { awake, total }, ...this.#store?.report() };
  }

  #labelOf(key: string): string {
    return `${this.spec.name ?? ""}(${key})`;
  }

  #died(key: string, reason: string, failure?: unknown): Error {
    const details =
      failure instanceof TroupeError ? { cause: failure.cause ?? failure, location: failure.location } : {};
    const message = `Member "${key}" of "${this.spec.name ?? ""}" is dead: ${reason}`;
    return troupeError("ACTOR_DIED", message, { ...details, reason: { message: reason } });
  }
}

/** Streams may be endless, so a stop does not wait for them as it does for other calls. */
function isBusy({ isReady, mailbox }: Instance): boolean {
  return !isReady || mailbox.running.some(({ isStreaming }) => !isStreaming);
}

/** Answers the calls of a member that was ended on purpose. An error would count against an alarm, so that gets none. */
function dismissWith(error: Error): (call: IncomingCall) => void {
  return (call) => (call instanceof AlarmCall ? giveUpAsLost(call) : call.reject(error));
}

/** A family has a process to itself, so a call from this process comes from one of its members. */
function isFromMember({ headers }: IncomingCall): boolean {
  return headers?.pid === process.pid;
}
