import type { SocketMessage } from "../../contracts/actors/sockets";

/** A message on its way to one socket or to many. */
export interface OutgoingMessage {
  readonly message: SocketMessage;
  /** The first connection that sends the message leaves its WebSocket frame here, for the others. */
  frame?: Buffer;
}

/** A client's open WebSocket, as the actors' side uses it. */
export interface SocketConnection {
  /** Does nothing once the connection is closing. */
  send(message: OutgoingMessage): void;
  /** Closes after what has been sent. A reason that is too long for the frame is cut. Closing twice is harmless. */
  close(code: number, reason: string): void;
  /** Stops reading from the client, while too much of its input waits for the actor. */
  pause(): void;
  resume(): void;
}

/** Takes what comes from one client. `closed` is called once, whichever side has closed, and nothing follows it. */
export interface SocketReceiver {
  message(message: SocketMessage): void;
  closed(code: number, reason: string): void;
}
