import { deferred, settlesWithin } from "../../base/deferred";
import type { UserMethod } from "../../contracts/actors/classes";
import type { ActorContext } from "../../contracts/actors/context";
import { troupeError } from "../../contracts/errors/errors";
import type { ActorSettings } from "../../contracts/routing";
import type { Inspection } from "../../contracts/system-methods";
import type { IncomingCall } from "../../rpc/incoming-call";
import type { Ending, Lifetime } from "../../rpc/lifetime";
import { Run, type RunOwner, runStorage, trackRuns } from "../../rpc/run";
import { userCodeFailed } from "../../rpc/user-errors";
import { actorContextOf, type InstanceIdentity } from "./actor-context";
import { ALARM_METHOD } from "./alarms";
import type { CallOwner } from "./call-outcomes";
import { Exit, ExitRequest, unwindForExit } from "./exit";
import { endLifetime, receiveLastRows } from "./instance-end";
import { beginLifetime } from "./leftovers";
import { type CallHandler, giveUpAsLost, Mailbox } from "./mailbox";
import type { MethodProfiles } from "./method-profiles";
import { InstanceSockets } from "./sockets/instance-sockets";
import { SocketCall } from "./sockets/socket-call";
import type { SocketHub } from "./sockets/socket-hub";
import { inspectEntries } from "./storage/entry-pages";
import { methodOf } from "./user-class";

export interface InstanceSpec extends InstanceIdentity {
  /** The instance's name in messages: `hits`, or `Chat(room-7)`. */
  readonly label: string;
  readonly rules: ActorSettings;
  readonly profiles?: MethodProfiles;
  /** Absent for a replica, which is handed no sockets. */
  readonly socketHub?: SocketHub;
  /**
   * Called after `exitActor()`, once the calls in progress have finished. Absent where `exitActor()` is not allowed.
   */
  readonly onExit?: () => void;
}

/** How long an actor that is stopping waits for its streams. */
export const STREAM_GRACE_MS = 1000;
/** A timer cannot be set to `Infinity`, so an unlimited wait is made of waits of this length. */
const MAX_WAIT_MS = 60_000;

/** The members of the user's object that Troupe itself uses. */
interface UserObject {
  state?: unknown;
  onStart?: UserMethod;
  onStop?: UserMethod;
  onAlarm?: UserMethod;
}

/**
 * One object of the user's, with the mailbox that feeds it: an actor, a member of a family, or a replica.
 *
 * The host calls `start`, then `stop` if there is time for an orderly end, and always `abandon` last. Calls may be
 * posted at any time, but none starts before `onStart` has finished, or after `exitActor()` or `stop`. `abandon`
 * answers every call that is left. If the process may live on, either of the two ends the instance's `Lifetime`,
 * except that a member which is stopped without having exited only falls asleep.
 */
export class Instance implements CallHandler, CallOwner {
  readonly mailbox: Mailbox;
  readonly lifetime: Lifetime | undefined;
  /** Set once the user's constructor has returned. */
  object: UserObject | undefined;
  /** Whether `start` has succeeded. */
  isReady = false;

  /** Set from `exitActor()`. */
  #exitRequest: ExitRequest | undefined;
  #isStopping = false;
  #isAbandoned = false;
  #context: ActorContext | undefined;
  #sockets: InstanceSockets | undefined;

  constructor(protected readonly spec: InstanceSpec) {
    this.mailbox = new Mailbox(spec.rules, this, spec.profiles);
    const sharesProcess = spec.key !== undefined || spec.rules.shared === true;
    this.lifetime = sharesProcess ? beginLifetime(spec.label) : undefined;
    // After a revert, only their runs tell doomed calls from those that run beside them.
    if (spec.durable && !this.mailbox.isOneAtATime) trackRuns();
  }

  get owner(): RunOwner {
    return this;
  }

  get context(): ActorContext {
    this.#context ??= actorContextOf(this.spec, this.lifetime?.awake, {
      get: () => this.#getSockets(),
      keepData: () => this.#sockets?.keepData(),
    });
    return this.#context;
  }

  /**
   * Constructs the object, restores its state, runs `onStart`, and then begins to run calls. Give `address` if callers
   * cannot send to that address until this has finished, so that a start which waits for such a call is found out.
   */
  async start(construct: () => object, address?: string): Promise<void> {
    // A shared actor can be killed while its code loads.
    if (this.lifetime?.hasEnded) throw this.lifetime.error;
    const { durable } = this.spec;
    await this.#runHook("onStart", address, async () => {
      const object = constructOrFail(construct);
      this.object = object;
      durable?.restore(object, this);
      try {
        await object.onStart?.();
      } catch (error) {
        if (!(error instanceof Exit)) throw userCodeFailed("ACTOR_DIED", "onStart", error);
      }
      durable?.begin();
    }).catch((error: unknown) => {
      this.#endLifetime("killed");
      throw error;
    });
    if (this.#isAbandoned) return;
    this.isReady = true;
    if (this.#exitRequest) this.spec.onExit?.();
    else this.mailbox.resume();
  }

  /**
   * Lets running calls finish, runs `onStop` and saves the state. Streams may be endless, so they have a time limit.
   */
  async stop(streamGraceMs = Infinity): Promise<void> {
    const { mailbox } = this;
    const idle = deferred();
    this.#isStopping = true;
    mailbox.pause();
    mailbox.onIdle = () => idle.resolve();
    while (mailbox.isRunning) {
      if (await settlesWithin(idle.promise, Math.min(streamGraceMs, MAX_WAIT_MS))) break;
      if (streamGraceMs < Infinity && mailbox.running.every(({ isStreaming }) => isStreaming)) break;
    }
    if (this.#isAbandoned) return;
    mailbox.interrupt();
    this.spec.durable?.beforeOnStop();
    await this.#runHook("onStop", undefined, async () => {
      try {
        await this.object?.onStop?.();
      } catch (error) {
        // No caller waits for the clean-up, so the log is the only place for its error.
        if (!(error instanceof Exit)) console.error(`${this.spec.label}: onStop threw`, error);
      }
    });
    if (this.lifetime?.rowsHandedOver) await receiveLastRows(this, this.lifetime, this.lifetime.rowsHandedOver);
    this.#sockets?.keepData();
    this.#endLifetime("stopped");
    this.spec.durable?.end({ save: true });
  }

  /** Lets a stop that is under way go on, if only calls that have been answered from outside are still running. */
  stopWaitingForAnswered(): void {
    const { mailbox } = this;
    if (this.#isStopping && mailbox.running.every(({ isAnswered }) => isAnswered)) mailbox.onIdle?.();
  }

  /** Gives up at once. The calls that have finished are committed and answered, and `answer` gets all the others. */
  abandon(answer = giveUpAsLost): void {
    this.#isAbandoned = true;
    this.mailbox.pause();
    this.spec.durable?.end({ save: false });
    this.#endLifetime("killed");
    this.mailbox.interrupt(answer);
    for (const call of [...(this.#exitRequest?.calls.splice(0) ?? []), ...this.mailbox.takeQueued()]) answer(call);
  }

  /** `entryOptions` says which entries to give, and comes from the caller unchecked. */
  inspect(entryOptions?: unknown): Inspection {
    return {
      state: this.object?.state,
      running: this.mailbox.running.map(methodNameOf),
      queued: this.mailbox.queued,
      ...this.spec.socketHub?.inspect(this.spec.key ?? ""),
      ...(this.spec.durable?.drafts.alarms.inspect() ?? { alarms: {} }),
      ...inspectEntries(this.spec.durable, entryOptions),
    };
  }

  labelOf(call: IncomingCall): string {
    return `${this.spec.label}.${methodNameOf(call)}`;
  }

  isReadOnly({ method }: IncomingCall): boolean {
    return this.spec.rules.methods?.[method]?.readOnly === true;
  }

  perform(call: IncomingCall): unknown {
    const { durable, label } = this.spec;
    const object = this.object as UserObject;
    durable?.beforeCall();
    if (durable && call.method === ALARM_METHOD) return durable.drafts.alarms.ring(call.args[0] as string, object);
    if (call instanceof SocketCall) return this.#getSockets().run(call, object);
    return methodOf(object, call.method, label).apply(object, call.args);
  }

  finish(call: IncomingCall, frame: Uint8Array): void {
    const { durable } = this.spec;
    this.#sockets?.keepData();
    if (this.#exitRequest?.calls.includes(call)) return;
    if (durable) durable.afterCall(call, frame, this.isReadOnly(call));
    else call.answerWith(frame);
  }

  /** Carries out `exitActor()`. */
  exit(): never {
    const { onExit, label } = this.spec;
    if (!onExit) {
      const message = `${label} is a replica, which its deployment starts and stops, so it cannot exitActor().`;
      throw troupeError("NO_CONTEXT", message);
    }
    // An exit during the start is left to `start`.
    this.#exitRequest ??= new ExitRequest(this.mailbox, this.isReady ? onExit : undefined);
    this.#exitRequest.addCurrentCall();
    return unwindForExit();
  }

  /** They are made on first use, since most instances have none. */
  #getSockets(): InstanceSockets {
    const { socketHub: hub, key = "", label, durable } = this.spec;
    if (!hub) {
      const message = `${label} is a replica, which has no sockets. Hand them to an actor with upgrade() from "troupe/serve".`;
      throw troupeError("NO_CONTEXT", message);
    }
    this.#sockets ??= new InstanceSockets({ hub, key, label, output: durable ?? hub, awake: this.lifetime?.awake });
    return this.#sockets;
  }

  #endLifetime(ending: Ending): void {
    const isFallingAsleep = this.spec.key !== undefined && this.#isStopping && !this.#exitRequest;
    if (this.lifetime) endLifetime(this, this.lifetime, isFallingAsleep ? "asleep" : ending);
  }

  /**
   * Runs a hook in a run of this actor's, so that it can use `currentActor()` and take part in the search for
   * deadlocks.
   */
  async #runHook(hook: "onStart" | "onStop", address: string | undefined, task: () => Promise<void>): Promise<void> {
    if (!runStorage()) return task();
    // No caller can cancel a hook. The signal of `onStart` aborts at a sleep too, since each waking runs that hook anew.
    const period = hook === "onStart" ? this.lifetime?.awake : this.lifetime;
    const run = new Run(`${this.spec.label}.${hook}`, period ?? new AbortController(), this, address);
    if (hook === "onStart") this.mailbox.startRun = run;
    try {
      await run.enter(task);
    } finally {
      run.end();
      this.mailbox.startRun = undefined;
    }
  }
}

/** The name under which the user knows the method that a call runs. */
export function methodNameOf({ method }: IncomingCall): string {
  return method === ALARM_METHOD ? "onAlarm" : method;
}

function constructOrFail(construct: () => object): UserObject {
  try {
    return construct();
  } catch (error) {
    throw userCodeFailed("ACTOR_DIED", "the constructor", error);
  }
}
