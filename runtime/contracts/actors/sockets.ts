/** A WebSocket message: text, or the bytes of a binary message. */
export type SocketMessage = string | Uint8Array;

/**
 * A WebSocket that a deployment has handed to an actor. The front door keeps the connection, so the socket outlasts the
 * actor's sleep, a reload and a crash.
 */
export interface ActorSocket<Data = unknown> {
  /** What the deployment gave to `upgrade` as `data`. You may change it, and it lasts as long as the socket. */
  data: Data;
  /** The message leaves once the changes made before it are on disk. A socket that has closed ignores it. */
  send(message: SocketMessage | ArrayBuffer): void;
  /** Closes the socket after the messages that were sent to it. The code is 1000 by default. */
  close(code?: number, reason?: string): void;
}

export interface BroadcastOptions {
  /** Sockets that do not get the message, such as its sender's. */
  readonly except?: ActorSocket | readonly ActorSocket[] | undefined;
}

/** The close codes that Troupe itself uses. */
export const CloseCode = {
  normal: 1000,
  goingAway: 1001,
  unsupportedData: 1003,
  /** Never sent: the connection ended without a close frame. */
  abnormal: 1006,
  policyViolation: 1008,
  messageTooBig: 1009,
  internalError: 1011,
  serviceRestart: 1012,
} as const;

/** The codes from 1004 to 1006 are reserved, and never stand in a close frame. */
export function isSendableCloseCode(code: unknown): boolean {
  if (typeof code !== "number" || !Number.isInteger(code)) return false;
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1014) || (code >= 3000 && code <= 4999);
}

/** A close frame has room for a reason of this size. */
export const MAX_CLOSE_REASON_BYTES = 123;

export interface Closing {
  readonly code: number;
  readonly reason: string;
}

/** Why Troupe closes an actor's socket. A client reads these, so the details stay in the actor's log. */
export const Closing = {
  ended: { code: CloseCode.goingAway, reason: "The actor has ended." },
  failed: { code: CloseCode.internalError, reason: "The actor has met an error, which is in its log." },
  reset: { code: CloseCode.serviceRestart, reason: "The actor was reset." },
  /** The client may have missed what a new socket is sent, and gets that by connecting again. */
  interrupted: { code: CloseCode.serviceRestart, reason: "The actor was restarted as the socket opened." },
  stopping: { code: CloseCode.serviceRestart, reason: "The server is stopping." },
  takesNoMessages: { code: CloseCode.unsupportedData, reason: "This socket takes no messages." },
} as const satisfies Record<string, Closing>;
