import { deferred, settlesWithin } from "../../base/deferred";
import type { UserMethod } from "../../contracts/actors/classes";
import type { ActorContext } from "../../contracts/actors/context";
import { troupeError } from "../../contracts/errors/errors";
import type { Inspection } from "../../contracts/system-methods";
import type { MailboxRules, StartInfo } from "../../contracts/worker";
import { Frame } from "../../rpc/frames";
import type { IncomingCall } from "../../rpc/incoming-call";
import { currentRun, Run, type RunOwner, runStorage } from "../../rpc/run";
import { userCodeFailed } from "../../rpc/user-errors";
import { ALARM_METHOD, type DurableState } from "./durable-state";
import { type Habits, Mailbox, type CallHandler } from "./mailbox";
import { methodOf } from "./user-class";

export interface InstanceSpec extends StartInfo {
  /** What its calls are called in messages: `hits`, or `Chat(room-7)`. */
  readonly label: string;
  readonly name?: string | undefined;
  readonly namespace: string;
  readonly key?: string;
  readonly rules: MailboxRules;
  readonly habits?: Habits;
  readonly durable?: DurableState | undefined;
  /** Called after `exitActor()`, once the calls in progress have finished. Absent where that is not allowed. */
  readonly onExit?: () => void;
}

/** How long an actor that is stopping waits for its streams. */
export const STREAM_GRACE_MS = 1000;

/** Unwinds the method that called `exitActor()`. */
class Exit extends Error {}

/** One object of the user's, from its constructor to its `onStop`, with the mailbox that feeds it. */
export class Instance implements CallHandler, RunOwner {
  readonly mailbox: Mailbox;
  /** Set once it has been constructed. */
  object: object | undefined;
  isReady = false;

  /** The calls that ended in `exitActor()`. They are answered when the actor is gone. */
  readonly #exitCalls: IncomingCall[] = [];
  #isExiting = false;
  #context: ActorContext | undefined;

  constructor(protected readonly spec: InstanceSpec) {
    this.mailbox = new Mailbox(spec.rules, this, spec.habits);
    if (spec.durable) spec.durable.running = () => this.mailbox.running;
  }

  get owner(): RunOwner {
    return this;
  }

  get context(): ActorContext {
    const { name, namespace, key, isRestart, restarts, durable } = this.spec;
    const alarms = (): DurableState => {
      if (durable) return durable;
      throw troupeError("INVALID_ARGUMENT", "Alarms are stored with an actor's state. Create it with durable: true.");
    };
    return (this.#context ??= {
      name,
      namespace,
      key,
      isRestart,
      restarts,
      setAlarm: (alarm, at) => alarms().setAlarm(alarm, at),
      getAlarm: (alarm) => alarms().getAlarm(alarm),
      cancelAlarm: (alarm) => alarms().setAlarm(alarm, undefined),
    });
  }

  /** Constructs it, restores its state, runs `onStart`, and then begins to take calls. `address` is where it will be. */
  async start(construct: () => object, address?: string): Promise<void> {
    const durable = this.spec.durable?.load();
    await this.#within("onStart", address, async () => {
      const object = (this.object = attempt("the constructor", construct));
      durable?.restore(object);
      try {
        await (object as { onStart?: UserMethod }).onStart?.();
      } catch (error) {
        if (!(error instanceof Exit)) throw userCodeFailed("ACTOR_DIED", "onStart", error);
      }
      durable?.begin();
    });
    this.isReady = true;
    if (this.#isExiting) this.spec.onExit?.();
    else this.mailbox.resume();
  }

  /** Lets running calls finish, runs `onStop` and saves the state. Streams, which may be endless, get only so long. */
  async stop(streamGraceMs = Infinity): Promise<void> {
    const { mailbox } = this;
    const idle = deferred();
    mailbox.pause();
    mailbox.onIdle = () => idle.resolve();
    while (mailbox.isRunning) {
      if (await settlesWithin(idle.promise, Math.min(streamGraceMs, 60_000))) break;
      if (streamGraceMs < Infinity && mailbox.running.every(({ isStreaming }) => isStreaming)) break;
    }
    mailbox.interrupt();
    await this.#within("onStop", undefined, async () => {
      try {
        await (this.object as { onStop?: UserMethod } | undefined)?.onStop?.();
      } catch (error) {
        // Nobody waits for the outcome of a clean-up.
        if (!(error instanceof Exit)) console.error(`${this.spec.label}: onStop threw`, error);
      }
    });
    this.spec.durable?.end({ save: true });
  }

  /** Gives up at once. `answer` is applied to every call that is still open. */
  abandon(answer = (call: IncomingCall): void => call.giveUp(Frame.lost)): void {
    this.mailbox.pause();
    this.spec.durable?.end({ save: false });
    this.mailbox.interrupt(answer);
    for (const call of [...this.#exitCalls.splice(0), ...this.mailbox.takeQueued()]) answer(call);
  }

  inspect(): Inspection {
    return {
      state: (this.object as { state?: unknown } | undefined)?.state,
      running: this.mailbox.running.map(({ method }) => (method === ALARM_METHOD ? "onAlarm" : method)),
      queued: this.mailbox.queued,
      alarms: this.spec.durable?.alarms() ?? {},
    };
  }

  labelOf({ method }: IncomingCall): string {
    return `${this.spec.label}.${method === ALARM_METHOD ? "onAlarm" : method}`;
  }

  perform(call: IncomingCall, isSynchronous: boolean): unknown {
    const { durable, label } = this.spec;
    const object = this.object as object;
    durable?.beforeCall(isSynchronous);
    if (durable && call.method === ALARM_METHOD) return durable.ring(call.args[0] as string);
    return methodOf(object, call.method, label).apply(object, call.args);
  }

  finish(call: IncomingCall, frame: Uint8Array): void {
    const { durable, rules } = this.spec;
    if (this.#isExiting && this.#exitCalls.includes(call)) return;
    if (durable) durable.afterCall(call, frame, rules.methods?.[call.method]?.readOnly === true);
    else call.answerWith(frame);
  }

  exit(): never {
    const { onExit, label } = this.spec;
    if (!onExit) {
      throw troupeError(
        "NO_CONTEXT",
        `${label} is a replica, which its deployment starts and stops, so it cannot exitActor().`,
      );
    }
    const source = currentRun()?.source as Partial<IncomingCall> | undefined;
    if (source?.isAnswered === false) this.#exitCalls.push(source as IncomingCall);
    if (!this.#isExiting) {
      this.#isExiting = true;
      this.mailbox.pause();
      // The calling method may not have given the mailbox its promise yet.
      if (this.isReady) {
        setImmediate(() => (this.mailbox.isRunning ? (this.mailbox.onIdle ??= once(onExit)) : onExit()));
      }
    }
    forgiveExits();
    throw new Exit("exitActor() ends the method by throwing this. There is no need to catch it.");
  }

  /** Runs a hook as this actor, so that it can use `currentActor()` and take part in the search for cycles. */
  async #within(hook: string, address: string | undefined, task: () => Promise<void>): Promise<void> {
    const runs = runStorage();
    if (!runs) return task();
    const run = new Run(`${this.spec.label}.${hook}`, new AbortController(), this, address);
    if (hook === "onStart") this.mailbox.startRun = run;
    try {
      await runs.run(run, task);
    } finally {
      run.end();
      this.mailbox.startRun = undefined;
    }
  }
}

function attempt<T>(what: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw userCodeFailed("ACTOR_DIED", what, error);
  }
}

function once(action: () => void): () => void {
  let isDone = false;
  return () => {
    if (!isDone) action();
    isDone = true;
  };
}

/** An exit from a timer's callback has nobody to catch it, and must not count as a crash. */
function forgiveExits(): void {
  if (!process.listeners("uncaughtException").includes(rethrowUnlessExit)) {
    process.on("uncaughtException", rethrowUnlessExit);
  }
}

function rethrowUnlessExit(error: Error): void {
  if (!(error instanceof Exit) && process.listenerCount("uncaughtException") === 1) throw error;
}
