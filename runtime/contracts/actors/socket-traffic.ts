// What the runtime and a worker say to each other about an actor's sockets, over the pipe between them. The runtime
// keeps the connections, and sends events. The worker runs the hooks, and sends actions.
import type { Closing, SocketMessage } from "./sockets";

/** Something that a client has done. Ids rise in the order of the events. `data` is encoded. */
export type SocketEvent = { readonly id: number; readonly socket: number } & (
  | { readonly kind: "open"; readonly key: string; readonly data: Uint8Array }
  | { readonly kind: "message"; readonly message: SocketMessage }
  | { readonly kind: "close"; readonly code: number; readonly reason: string }
);

/** The method of the user's class that each kind of event calls. Unlike other hooks, these stay on handles. */
export const SOCKET_HOOKS = { open: "onSocketOpen", message: "onSocketMessage", close: "onSocketClose" } as const;

export interface SocketDelivery {
  /** The runtime's name for this run of the actor. */
  readonly run: string;
  readonly events: readonly SocketEvent[];
  /** The ids of those events whose hooks an earlier run had begun. */
  readonly repeats: readonly number[];
}

export type SocketAction =
  /** The socket gets the broadcasts that follow. */
  | { readonly kind: "join"; readonly socket: number }
  | { readonly kind: "send"; readonly socket: number; readonly message: SocketMessage }
  | { readonly kind: "broadcast"; readonly key: string; readonly message: SocketMessage; readonly except?: number[] }
  | { readonly kind: "data"; readonly socket: number; readonly data: Uint8Array }
  /** After `close` the actor still gets the socket's close event. After `drop` it gets no further event. */
  | { readonly kind: "close" | "drop"; readonly socket: number; readonly closing: Closing }
  /**
   * How far an event has come, which decides what a crash does to it; see `EventProgress`. The steps are in this order:
   *
   * - `begun` is sent at once, before the hook runs.
   * - `partlyDone` goes with any commit that takes a change or a message while the hook still runs.
   * - `returned` is sent at once when the hook of a durable actor returns, unless the event is partly done.
   * - `done` goes with the commit of the hook's last changes.
   */
  | { readonly kind: "begun" | "partlyDone" | "returned" | "done"; readonly event: number };

/** A batch of actions. Sequence numbers rise within a run, so that a batch which comes twice is carried out once. */
export interface SocketOutput {
  readonly run: string;
  readonly sequence: number;
  readonly actions: readonly SocketAction[];
}

/** A socket is `new` until its open event begins, and `closed` from a close by the actor until its close event ends. */
export type SocketPhase = "new" | "open" | "closed";

export interface KnownSocket {
  readonly id: number;
  readonly key: string;
  readonly data: Uint8Array;
  readonly phase: SocketPhase;
  /** Whether `onSocketOpen` has begun. Only then is `onSocketClose` called. */
  readonly hasJoined: boolean;
}

/** What a run of an actor needs to know before its code starts. */
export interface SocketResumption {
  readonly run: string;
  readonly sockets: readonly KnownSocket[];
}

/** The runtime's end of one actor's sockets, as the actor's worker uses it. */
export interface SocketKeeper {
  /** Begins a new run. `stored` is the output that earlier runs have committed, some of which may never have arrived. */
  resume(stored: readonly SocketOutput[]): Promise<SocketResumption>;
  /** Resolves once the runtime has the output. */
  carryOut(output: SocketOutput): Promise<void>;
}
