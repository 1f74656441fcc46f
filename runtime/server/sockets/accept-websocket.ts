import type { IncomingMessage } from "node:http";
import { WebSocket, WebSocketServer } from "ws";
import { TICKET_HEADER } from "../../contracts/deployments/hand-over";
import { headerIn } from "../../contracts/deployments/http";

/** A handler's headers of these names are left out of the 101: they describe a body, or the handshake sets them itself. */
const NOT_PASSED_ON = /^(content-(length|type)|sec-websocket-.*)$/i;

/** A WebSocket of `ws` whose owner closes it when the client breaks a rule, and so can give a reason. */
export class ServerWebSocket extends WebSocket {
  onViolation: ((code: number) => void) | undefined;

  /** `ws` gives a code with no reason only for a frame that it refuses. */
  override close(code?: number, reason?: string | Buffer): void {
    if (code !== undefined && reason === undefined && this.onViolation) this.onViolation(code);
    else super.close(code, reason);
  }
}

/** A request for a WebSocket that a handler has agreed to. */
export interface UpgradeRequest {
  readonly request: IncomingMessage;
  /** What the client has sent behind its request. */
  readonly earlyBytes: Buffer;
  /** The handler's headers for the 101, as a flat list. */
  readonly headers: readonly string[];
}

/** Sends the 101. Gives nothing if the client has gone, or if its handshake is malformed, which `ws` answers with 400. */
export function acceptWebSocket(
  { request, earlyBytes, headers }: UpgradeRequest,
  maxMessageBytes: number,
): ServerWebSocket | undefined {
  const protocol = headerIn(headers, "sec-websocket-protocol");
  // Such a server opens nothing and only holds options, which differ from socket to socket.
  const server = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    WebSocket: ServerWebSocket,
    maxPayload: maxMessageBytes,
    handleProtocols: () => protocol ?? false,
  });
  server.on("headers", (lines) => lines.push(...headerLines(headers)));
  let accepted: ServerWebSocket | undefined;
  // Without `verifyClient`, `ws` calls back before it returns.
  server.handleUpgrade(request, request.socket, earlyBytes, (webSocket) => {
    accepted = webSocket;
  });
  return accepted;
}

function headerLines(headers: readonly string[]): string[] {
  return headers.flatMap((name, index) => {
    const isPassedOn = index % 2 === 0 && name.toLowerCase() !== TICKET_HEADER && !NOT_PASSED_ON.test(name);
    return isPassedOn ? [`${name}: ${headers[index + 1] as string}`] : [];
  });
}
