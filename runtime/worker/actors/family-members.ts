import { setImmediate as nextTurn } from "node:timers/promises";
import { systemClock } from "../../base/clock";
import { ignore, settlesWithin } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import type { UserClass } from "../../contracts/actors/classes";
import { Closing } from "../../contracts/actors/sockets";
import { locationOf } from "../../contracts/errors/stack";
import type { ActorHostSpec, StartInfo } from "../../contracts/worker";
import type { IncomingCall } from "../../rpc/incoming-call";
import { AlarmCall } from "./alarm-call";
import { noteWakingCall, type WitnessedCrash } from "./crash-witness";
import type { DurableState } from "./durable-state";
import type { DurableStore } from "./durable-store";
import { endFailedInstance } from "./fail-instance";
import { FailedStarts } from "./failed-starts";
import { memberFailureWarning } from "./failure-warnings";
import { Instance, STREAM_GRACE_MS } from "./instance";
import { endSleepers } from "./leftovers";
import { dismissWith, memberDied, memberFailed } from "./member-errors";
import { MemberStarts } from "./member-starts";
import { MethodProfiles } from "./method-profiles";
import { PassingWarning } from "./passing-warning";
import { SocketCall } from "./sockets/socket-call";
import type { SocketHub } from "./sockets/socket-hub";
import { onFailure } from "./uncaught";

export interface Member {
  readonly instance: Instance;
  readonly durable: DurableState | undefined;
  /** How many sweeps have passed since the member's last call. */
  idleSweeps: number;
}

/** A member whose `onStop` is running, or whose last changes are not yet stored. */
interface LeavingMember {
  readonly instance: Instance;
  readonly gone: Promise<void>;
}

/** When many members leave, the family lets their changes be committed, and serves calls, this often. */
const RETIRE_BURST_MS = 25;
/** The time limit on a member's `onStop`. The member's next call has to wait for that hook. */
const RETIRE_MS = 10_000;

/**
 * The instances of a family that are in memory, from their waking to their leaving.
 *
 * A key never has two instances that can store its state. A member's successor takes calls into its mailbox at once,
 * but starts only when its predecessor has stopped and stored its state.
 */
export class FamilyMembers {
  /** This must be set before the first member wakes. */
  userClass!: UserClass;
  /** How many members have lost their last changes as they left. */
  unsaved = 0;
  readonly starts = new MemberStarts(systemClock, () => this.onChange());
  readonly failedStarts = new FailedStarts(systemClock, () => this.onChange());
  readonly failures = new PassingWarning(systemClock, () => this.onChange());

  readonly #members = new Map<string, Member>();
  readonly #leaving = new Map<string, LeavingMember>();
  readonly #profiles = new MethodProfiles();

  /** `onChange` is called whenever a member has left, or what there is to report of a start may have changed. */
  constructor(
    private readonly spec: ActorHostSpec,
    private readonly startInfo: StartInfo,
    private readonly store: DurableStore | undefined,
    private readonly socketHub: SocketHub,
    private readonly onChange: () => void,
  ) {}

  /** The members that take calls, by key. */
  get serving(): ReadonlyMap<string, Member> {
    return this.#members;
  }

  /** A member counts as awake until its last changes are stored. */
  get awake(): number {
    const leaving = [...this.#leaving.keys()].filter((key) => !this.#members.has(key));
    return this.#members.size + leaving.length;
  }

  /** Gives the call to its member, and wakes that member if need be. */
  post(call: IncomingCall): void {
    const member = this.#members.get(call.key) ?? this.#wake(call);
    member.idleSweeps = 0;
    member.instance.mailbox.post(call);
  }

  /** Retires members in bursts. Each burst shares a commit, so that a deadline loses nothing of the bursts before it. */
  async retireWhere(isChosen: (member: Member) => boolean): Promise<void> {
    let burstStartMs = systemClock.monotonicMs();
    for (const [key, member] of this.#members) {
      if (!isChosen(member)) continue;
      this.#retire(key, member);
      if (systemClock.monotonicMs() - burstStartMs < RETIRE_BURST_MS) continue;
      await nextTurn();
      this.store?.commit();
      burstStartMs = systemClock.monotonicMs();
    }
  }

  /** Ends a member at once, without its `onStop`, and also what its predecessors have left behind. */
  kill(key: string, reason: string): void {
    const error = memberDied(this.spec, key, reason);
    for (const member of [this.#members.get(key), this.#leaving.get(key)]) {
      member?.instance.abandon(dismissWith(error));
    }
    endSleepers(this.#labelOf(key));
    this.#members.delete(key);
    this.#leaving.delete(key);
    this.starts.end(key);
  }

  async retireAll(): Promise<void> {
    await this.retireWhere(() => true);
    await Promise.all([...this.#leaving.values()].map(({ gone }) => gone));
  }

  abandonAll(): void {
    for (const { instance } of [...this.#members.values(), ...this.#leaving.values()]) instance.abandon();
    this.#members.clear();
    this.#leaving.clear();
    this.starts.endAll();
    this.failedStarts.clear();
    this.failures.clear();
  }

  #wake(firstCall: IncomingCall): Member {
    const { key } = firstCall;
    const { name, namespace, rules } = this.spec;
    const label = this.#labelOf(key);
    const durable = this.store?.stateOf(key);
    const instance = new Instance({
      name,
      namespace,
      key,
      rules,
      durable,
      ...this.startInfo,
      label,
      profiles: this.#profiles,
      socketHub: this.socketHub,
      onExit: () => this.#exit(key, member),
    });
    onFailure(instance, (failure) => this.#fail(key, member, failure));
    // Only these calls can lead back to an alarm. To note any other would keep its arguments in memory for nothing.
    if (durable && (firstCall instanceof AlarmCall || isFromMember(firstCall))) noteWakingCall(instance, firstCall);
    const start = async (): Promise<void> => {
      await this.#leaving.get(key)?.gone;
      if (this.#members.get(key) === member) await this.#start(key, member);
    };
    // The start is put off, so that the member is registered and has its first call before any user code runs.
    Promise.resolve()
      .then(start)
      .catch((error: unknown) => {
        // An actor that fails to start stays dead, but a member is tried again by its next call.
        console.error(`${label}: ${messageOf(error)}`);
        if (this.#members.get(key) === member) {
          this.#members.delete(key);
          this.failedStarts.add(key, messageOf(error), locationOf(error));
        }
        instance.abandon((call) => call.reject(memberDied(this.spec, key, messageOf(error), error)));
      });
    const member: Member = { instance, durable, idleSweeps: 0 };
    this.#members.set(key, member);
    return member;
  }

  async #start(key: string, member: Member): Promise<void> {
    this.starts.begin(key);
    try {
      await member.instance.start(() => new this.userClass(key));
      if (!member.instance.isReady) return;
      this.store?.alarmScheduler.delays.noteStarted(key);
      this.failedStarts.clear();
    } finally {
      // The start under this key may by now be that of a successor.
      if (this.#members.get(key) === member) this.starts.end(key);
    }
  }

  /** Ends a member whose code has left an error uncaught. Unlike a kill, this leaves its sockets to its successor. */
  #fail(key: string, member: Member, failure: WitnessedCrash): void {
    const { instance, durable } = member;
    // A member that is stopping finishes that, and what one that has ended leaves running is only logged.
    if (instance.lifetime?.hasEnded) return;
    this.failures.raise((earlier) => memberFailureWarning(key, failure.message, earlier));
    if (instance.lifetime?.awake.hasEnded) return instance.lifetime.end();
    if (this.#members.get(key) !== member) return;

    this.#members.delete(key);
    this.starts.end(key);
    if (!instance.isReady) this.failedStarts.add(key, failure.message, locationOf(failure.thrown));
    const interrupt = dismissWith(memberFailed(this.spec, key, failure));
    const socketCalls: SocketCall[] = [];
    endFailedInstance({ instance, durable, store: this.store }, failure, (call) => {
      // If the member failed in its start, so may each successor. An event that was passed on would wake them for ever.
      if (call instanceof SocketCall && instance.isReady) socketCalls.push(call);
      else interrupt(call);
    });
    this.socketHub.redeliver(key, socketCalls, this.spec.rules);
  }

  #exit(key: string, member: Member): void {
    // A socket that opens from now on belongs to the member's successor.
    const sockets = [...this.socketHub.sockets.ofMember(key)];
    this.#retire(key, member, memberDied(this.spec, key, "it called exitActor()."));
    void this.#leaving.get(key)?.gone.then(() => this.socketHub.drop(sockets, Closing.ended));
  }

  /**
   * Lets a member clean up and leave. The calls that it has left then fail with `error`, and later calls wake a
   * successor.
   */
  #retire(key: string, member: Member, error?: Error): void {
    if (this.#members.get(key) !== member) return;
    const { instance } = member;
    this.#members.delete(key);
    this.starts.end(key);
    this.#leaving.set(key, { instance, gone: this.#seeOff(key, member, error).catch(ignore) });
  }

  async #seeOff(key: string, { instance, durable }: Member, error: Error | undefined): Promise<void> {
    const answer = error && dismissWith(error);
    const isInTime = await settlesWithin(instance.stop(STREAM_GRACE_MS), RETIRE_MS);
    // A member that has been killed meanwhile has nothing left to cut short.
    if (this.#leaving.get(key)?.instance !== instance) return;
    if (!isInTime) {
      const loss = this.store ? " What it changed since its last call is not saved." : "";
      console.error(
        `${this.#labelOf(key)}: onStop did not finish within ${RETIRE_MS / 1000} s, and was cut short.${loss}`,
      );
      instance.abandon(answer);
    }
    await this.store?.committed();
    if (isInTime) instance.abandon(answer);
    if (!isInTime || durable?.hasLostLastChanges) this.unsaved++;
    if (this.#leaving.get(key)?.instance === instance) this.#leaving.delete(key);
    this.onChange();
  }

  #labelOf(key: string): string {
    return `${this.spec.name ?? ""}(${key})`;
  }
}

/** A family has a process to itself, so a call from this process comes from one of its members. */
export function isFromMember({ headers }: IncomingCall): boolean {
  return headers?.pid === process.pid;
}
