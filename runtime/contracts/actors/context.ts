import type { AlarmOptions } from "../options/types";
import type { ActorSocket, BroadcastOptions, SocketMessage } from "./sockets";
import type { ActorStorage } from "./storage";

/** What an actor can know of itself. */
export interface ActorContext {
  /** The actor's name, or its family's. */
  readonly name: string | undefined;
  readonly namespace: string;
  /** For a member of a family, the member's key. */
  readonly key: string | undefined;
  /** Whether this actor has been constructed before: it crashed, was reloaded, or outlasted its runtime. */
  readonly isRestart: boolean;
  /** How often the actor has been restarted after a crash, since the runtime started. */
  readonly restarts: number;
  /** The open WebSockets that deployments have handed to this actor with `upgrade`, oldest first. */
  readonly sockets: <Data = unknown>() => ActorSocket<Data>[];
  /** Sends a message to all of `sockets()`. The message leaves once the changes made before it are on disk. */
  readonly broadcast: (message: SocketMessage | ArrayBuffer, options?: BroadcastOptions) => void;
  /** An ordered key-value store for what grows, of which only a durable actor can make use. */
  readonly storage: ActorStorage;
  /**
   * Stores `state`, `storage` and the alarms as they are now, without waiting for the end of the call. If that fails, this
   * rejects, the unsaved changes are undone, and the call fails too.
   *
   * @example
   * storage.set(["message", id], question);
   * await save();
   * const answer = await model.ask(question);
   */
  readonly save: () => Promise<void>;
  /**
   * Has `onAlarm(name)` called at a time, given as a date or in epoch milliseconds. It replaces an alarm of that name,
   * also one that has been set aside. Alarms are stored with the state, so only durable actors have them.
   */
  setAlarm(name: string, at: Date | number, options?: AlarmOptions): void;
  /** When the alarm rings next. An alarm that is ringing, or that has been set aside, has no such time. */
  getAlarm(name: string): Date | undefined;
  cancelAlarm(name: string): void;
}
