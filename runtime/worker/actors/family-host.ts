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
import { type Habits, turnAway } from "./mailbox";
import { classOf } from "./user-class";

interface Member {
  readonly instance: Instance;
  /** How many sweeps have passed since its last call. */
  idleSweeps: number;
}

const SWEEPS_UNTIL_SLEEP = 4;
/** The limit on a member's `onStop`, since its next call waits for that. */
const RETIRE_MS = 10_000;

/** Serves calls to a family: one instance for each key, made on its first call. Idle durable ones leave memory. */
export class FamilyHost implements Host {
  readonly #members = new Map<string, Member>();
  /** Members whose `onStop` is running. A successor starts only when that has been stored. */
  readonly #leaving = new Map<string, { readonly instance: Instance; readonly gone: Promise<void> }>();
  readonly #habits: Habits = new Map();
  readonly #store: DurableStore | undefined;
  readonly #reporter: Reporter;
  #class!: UserClass;
  #sweeper: NodeJS.Timeout | undefined;
  #closedFor: StopReason | undefined;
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
    // A member that is finishing a call may need another member to do so.
    if (this.#closedFor && !isFromMember(call)) return turnAway(call, this.#closedFor);
    if (this.#closedFor && !this.#isDraining) {
      return call.reject(
        troupeError("ACTOR_UNAVAILABLE", `Member "${call.key}" cannot be called now: its family is stopping.`),
      );
    }
    this.#reporter.touch();
    const { key, method } = call;
    try {
      if (method === SystemMethod.keys) {
        call.resolve([...new Set([...(this.#store?.keys() ?? []), ...this.#members.keys()])]);
      } else if (method === SystemMethod.inspect) call.resolve(this.#inspect(key));
      else if (method === SystemMethod.kill || method === SystemMethod.reset) call.resolve(this.#end(key, method));
      else {
        const member = this.#members.get(key) ?? this.#wake(key);
        member.idleSweeps = 0;
        member.instance.mailbox.post(call);
      }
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
    const instances = (): Instance[] => [...this.#members.values()].map(({ instance }) => instance);
    for (const { mailbox } of instances()) {
      for (const call of mailbox.takeQueued((queued) => !isFromMember(queued))) turnAway(call, reason);
    }
    const isBusy = ({ isReady, mailbox }: Instance): boolean =>
      !isReady || mailbox.running.some(({ isStreaming }) => !isStreaming);
    const mustWait = (): boolean => this.#isDraining && instances().some(isBusy);
    while (mustWait()) await sleep(5);
    this.#isDraining = false;
    for (const { mailbox } of instances()) mailbox.close(reason);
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

  #wake(key: string): Member {
    const { name, namespace, rules } = this.spec;
    const durable = this.#store?.stateOf(key);
    const instance = new Instance({
      name,
      namespace,
      key,
      rules,
      durable,
      ...this.services.start,
      label: `${name ?? ""}(${key})`,
      habits: this.#habits,
      onExit: () => this.#retire(key, member, this.#died(key, "it called exitActor().")),
    });
    const start = async (): Promise<void> => {
      await this.#leaving.get(key)?.gone;
      if (this.#members.get(key) === member) await instance.start(() => new this.#class(key));
    };
    Promise.resolve()
      .then(start)
      .catch((error: unknown) => {
        // Unlike an actor, a member is tried again by the next call.
        console.error(`${name ?? ""}(${key}): ${messageOf(error)}`);
        if (this.#members.get(key) === member) this.#members.delete(key);
        instance.abandon((call) => call.reject(this.#died(key, messageOf(error), error)));
      });
    const member: Member = { instance, idleSweeps: 0 };
    this.#members.set(key, member);
    return member;
  }

  /** Lets a member clean up and leave. Calls that it still has then fail with `error`; later ones wake a successor. */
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

  #end(key: string, how: typeof SystemMethod.kill | typeof SystemMethod.reset): undefined {
    const error = this.#died(key, how === SystemMethod.kill ? "it was killed." : "it was reset.");
    for (const holder of [this.#members.get(key), this.#leaving.get(key)]) {
      holder?.instance.abandon((call) => call.reject(error));
    }
    this.#members.delete(key);
    this.#leaving.delete(key);
    if (how === SystemMethod.reset) this.#store?.discard(key);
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
    return { state, running: [], queued: instance?.mailbox.queued ?? 0, alarms: stored?.alarms() ?? {} };
  }

  #sweep(): void {
    for (const [key, member] of this.#members) {
      const { isReady, mailbox } = member.instance;
      if (!isReady || mailbox.isRunning) member.idleSweeps = 0;
      else if (++member.idleSweeps > SWEEPS_UNTIL_SLEEP) this.#retire(key, member);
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
    return troupeError("ACTOR_DIED", message, { ...details, reason });
  }
}

function isFromMember({ extras }: IncomingCall): boolean {
  return extras?.pid === process.pid;
}
