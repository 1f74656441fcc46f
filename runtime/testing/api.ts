// The types of `troupe/testing`. They stand apart from the code, so that the package ships no declarations of the hosts.
import type { SocketMessage } from "../contracts/actors/sockets";
import type { ActorStorage } from "../contracts/actors/storage";
import type { ActorOptions, FamilyOptions, UpgradeOptions } from "../contracts/options/types";
import type { AnyClass, ConstructorArgs, Handle, OptionsParameter } from "../sdk/handle-types";

/**
 * Runs a class as an actor in this process, on the code that runs it in a worker. Awaiting the result waits for `onStart`,
 * and rejects if the start fails. Without that, calls wait for the start. A test need not clean up.
 *
 * @example
 * const { actor, clock, restart } = testActor(Session);
 * await actor.touch();
 * await restart();
 * await clock.advance(60_000);
 * expect(await actor.isOpen()).toBe(false);
 */
export declare function testActor<C extends AnyClass>(
  Class: C,
  ...options: OptionsParameter<TestActorOptions & (ConstructorArgs<C> | { key: string; args?: never })>
): TestActor<InstanceType<C>> & Promise<TestActor<InstanceType<C>>>;

/** The actor's own options, which are laid over its `static options`. Unlike in `spawn`, `durable` is true unless one of those sets it. */
export interface TestActorOptions extends ActorOptions, FamilyOptions {
  /** Runs the class as the member of a family that has this key. */
  key?: string;
  /** The clock of another test actor, for the two to share. Default: a clock of its own. */
  clock?: TestClock;
}

/** An actor in the test's own process. Its functions need no `this`, so they can be destructured. */
export interface TestActor<T> extends AsyncDisposable {
  /** A handle like the one that `spawn` gives. It stays good across `restart` and `crash`. */
  readonly actor: Handle<T>;
  /** The entries that are on disk. A write is stored at once, so a test can seed entries. */
  readonly storage: ActorStorage;
  readonly clock: TestClock;
  /** What `onAlarm`, `onStop` and the socket hooks have thrown, oldest first. */
  readonly errors: readonly unknown[];
  /** The latest object of the class, for assertions and spies. Each restart, and each waking of a member, makes a new one. */
  readonly instance: () => T;
  /** Lets running calls finish, runs `onStop`, and starts the actor again from what is stored. */
  readonly restart: () => Promise<void>;
  /**
   * Ends the actor without `onStop`, and starts it again. Unsaved changes are lost, timers stop and unfinished calls
   * reject. Code that awaits something else, such as a mock, goes on when that answers.
   */
  readonly crash: () => Promise<void>;
  /**
   * Connects a client, with this `socket.data` or through the response of an `upgrade`. Awaiting the result waits for
   * `onSocketOpen`, and rejects if that throws.
   */
  readonly openSocket: <Message extends SocketMessage = string>(
    options?: Pick<UpgradeOptions, "data" | "maxMessageMb"> | Response,
  ) => TestSocket<Message> & Promise<TestSocket<Message>>;
  /** Stops the actor in good order and removes what it has stored. A test need not call this. */
  readonly close: () => Promise<void>;
}

/**
 * The time of a test actor, which its code gets from `Date`. The clock keeps real time until the test first uses it, and
 * then moves only by `advance`. While the test runner fakes `Date`, the clock shows that time plus what was advanced.
 */
export interface TestClock {
  /** Milliseconds since the epoch. From this call on, the time moves only by `advance`. */
  readonly now: () => number;
  /**
   * Moves the time on, and rings each alarm and each retry at its own time. Resolves once their changes are stored.
   * If an alarm has used up its tries, this goes on to the end and then rejects with what the handler threw.
   */
  readonly advance: (ms: number) => Promise<void>;
  /** Advances to the next alarm or retry. Says whether there was one. */
  readonly advanceToNext: () => Promise<boolean>;
}

/** The client's end of a WebSocket to a test actor. It stays open across `restart` and `crash`. */
export interface TestSocket<Message extends SocketMessage = string> {
  /** All the messages that have come, oldest first. */
  readonly messages: readonly Message[];
  /** Set once either side has closed the socket. */
  readonly closed: { readonly code: number; readonly reason: string } | undefined;
  /** Resolves once `onSocketMessage` has finished and its messages have come. Rejects if the hook throws. */
  send(message: SocketMessage | ArrayBuffer): Promise<void>;
  /** The oldest message that `next` has not yet given. Rejects if the socket closes or `timeoutS` (default 3) passes first. */
  next(options?: { timeoutS?: number }): Promise<Message>;
  /** Resolves once `onSocketClose` has finished. Rejects if the hook throws. The code is 1000 by default. */
  close(code?: number, reason?: string): Promise<void>;
}
