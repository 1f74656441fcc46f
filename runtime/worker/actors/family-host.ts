import { setTimeout as sleep } from "node:timers/promises";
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
import { DurableStore } from "./durable-store";
import { Instance, STREAM_GRACE_MS } from "./instance";
import { turnAway } from "./mailbox";
import { MethodProfiles } from "./method-profiles";
import { classOf } from "./user-class";

interface Member {
  readonly instance: Instance;
  /** How many sweeps have passed since the member's last call. */
  idleSweeps: number;
}

/** A member whose `onStop` is running. */
interface LeavingMember {
  readonly instance: Instance;
  readonly gone: Promise<void>;
}

const DRAIN_POLL_MS = 5;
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
    this.#store = spec.journal === undefined ? undefined : new DurableStore(spec.journal, services.revive);
    this.#reporter = new Reporter(services, () => this.#report());
  }

  async start(): Promise<string[]> {
    this.#class = await classOf(this.spec.code, this.services);
    if (this.#store) {
      this.#sweeper = setInterval(() => this.#sweep(), (this.spec.sleepAfterS * 1000) / SWEEPS_UNTIL_SLEEP);
    }
    this.#store?.alarmScheduler.start((call) => this.receive(call));
    await this.services.report(this.#report());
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
    this.#isDraining = true;
    for (const { mailbox } of this.#instances()) {
      for (const call of mailbox.takeQueued((queued) => !isFromMember(queued))) turnAway(call, reason);
    }
    while (this.#mustWaitForMembers()) await sleep(DRAIN_POLL_MS);
    this.#isDraining = false;
    for (const { mailbox } of this.#instances()) mailbox.close(reason);
    for (const [key, member] of this.#members) this.#retire(key, member);
    await Promise.all([...this.#leaving.values()].map(({ gone }) => gone));
  }

  abandon(): void {
    this.#isDraining = false;
    clearInterval(this.#sweeper);
    for (const { instance } of [...this.#members.values(), ...this.#leaving.values()]) instance.abandon();
    this.#store?.close();
    this.#reporter.stop();
  }

  #serve(call: IncomingCall): void {
    const { key, method } = call;
    switch (method) {
      case SystemMethod.keys:
        return call.resolve(this.#keys());
      case SystemMethod.inspect:
        return call.resolve(this.#inspect(key));
      case SystemMethod.kill:
        this.#kill(key, "it was killed.");
        return call.resolve(undefined);
      case SystemMethod.reset:
        this.#kill(key, "it was reset.");
        this.#store?.discard(key);
        return call.resolve(undefined);
      default: {
        const member = this.#members.get(key) ?? this.#wake(key);
        member.idleSweeps = 0;
        member.instance.mailbox.post(call);
      }
    }
  }

  #keys(): string[] {
    const stored = this.#store?.keys() ?? [];
    return [...new Set([...stored, ...this.#members.keys()])];
  }

  #instances(): Instance[] {
    return [...this.#members.values()].map(({ instance }) => instance);
  }

  /** Streams may be endless, so a stop does not wait for them here. `abandon` ends the wait. */
  #mustWaitForMembers(): boolean {
    const isBusy = ({ isReady, mailbox }: Instance): boolean =>
      !isReady || mailbox.running.some(({ isStreaming }) => !isStreaming);
    return this.#isDraining && this.#instances().some(isBusy);
  }

  #wake(key: string): Member {
    const { name, namespace, rules } = this.spec;
    const label = `${name ?? ""}(${key})`;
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
    const gone = settlesWithin(instance.stop(STREAM_GRACE_MS), RETIRE_MS).then(() => {
      instance.abandon(error && ((call) => call.reject(error)));
      if (this.#leaving.get(key)?.instance === instance) this.#leaving.delete(key);
      this.#reporter.touch();
    });
    this.#leaving.set(key, { instance, gone: gone.catch(ignore) });
  }

  /** Ends a member at once, without its `onStop`, and also its predecessor if that is still leaving. */
  #kill(key: string, reason: string): void {
    const error = this.#died(key, reason);
    for (const member of [this.#members.get(key), this.#leaving.get(key)]) {
      member?.instance.abandon((call) => call.reject(error));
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
    for (const [key, member] of this.#members) {
      const { isReady, mailbox } = member.instance;
      if (!isReady || mailbox.isRunning) member.idleSweeps = 0;
      else member.idleSweeps++;
      if (member.idleSweeps > SWEEPS_UNTIL_SLEEP) this.#retire(key, member);
    }
  }

  #report(): HostReport {
    let mailbox = 0;
    for (const { instance } of this.#members.values()) mailbox += instance.mailbox.depth;
    const awake = this.#members.size;
    return {
      mailbox,
      members: { awake, total: Math.max(awake, this.#store?.size ?? 0) },
      warning: this.#store?.warning,
    };
  }

  #died(key: string, reason: string, failure?: unknown): Error {
    const details =
      failure instanceof TroupeError ? { cause: failure.cause ?? failure, location: failure.location } : {};
    const message = `Member "${key}" of "${this.spec.name ?? ""}" is dead: ${reason}`;
    return troupeError("ACTOR_DIED", message, { ...details, reason: { message: reason } });
  }
}

/** A family has a process to itself, so a call from this process comes from one of its members. */
function isFromMember({ headers }: IncomingCall): boolean {
  return headers?.pid === process.pid;
}
