import { type ServerResponse, STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { randomId } from "../../../base/ids";
import { messageOf } from "../../../base/thrown";
import { isHandlerFailure } from "../../../contracts/deployments/http";
import { hasCode, TroupeError } from "../../../contracts/errors/errors";
import { maskSecrets } from "../../../storage/known-secrets";
import { headlineOf } from "../../../views/notes";

// The responses that the front door writes itself.

const TEXT_HEADERS = { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff" };
/** How long a client that is still sending has to read its refusal. */
const LINGER_MS = 1000;

export function respondWithText(response: ServerResponse, status: number, text: string): void {
  if (response.writableEnded) return;
  if (response.headersSent) {
    // Cutting the connection is the only way left to say that the response is incomplete.
    response.destroy();
    return;
  }
  const body = `${maskSecrets(text)}\n`;
  const headers = { ...TEXT_HEADERS, "content-length": Buffer.byteLength(body) };
  // The status text is given because an earlier `writeHead` that threw leaves its own text on the response.
  response.writeHead(status, STATUS_CODES[status], headers).end(body);
}

/** For a request of which a part may be left unread, so that its connection can carry no further request. */
export function respondAndClose(response: ServerResponse, status: number, text: string): void {
  response.shouldKeepAlive = false;
  lingerBeforeClosing(response.req.socket);
  respondWithText(response, status, text);
}

/**
 * Node calls `destroySoon` once a connection's last response is written. Closing a socket that has unread bytes resets
 * it, and a client that is still sending would then meet the reset before it had read the response.
 */
function lingerBeforeClosing(socket: Socket): void {
  socket.destroySoon = () => {
    socket.end();
    setTimeout(() => socket.destroy(), LINGER_MS).unref();
  };
}

/** Without `showErrors`, the client learns nothing but an id, under which a log has the rest. */
export function respondWithFailure(response: ServerResponse, failure: unknown, showErrors: boolean): void {
  const error = thrownIn(failure);
  const status = statusFor(error);
  // The message of a crash goes on with the end of the replica's log, which the client must not see.
  const message = error instanceof TroupeError ? headlineOf(error) : messageOf(error);
  if (showErrors || response.headersSent) return respondWithText(response, status, message);
  if (status === 503) return respondWithText(response, status, "The service is not available. Try again shortly.");
  if (status === 408) return respondWithText(response, status, "There was no response in time.");

  const id = isHandlerFailure(failure) ? failure.failureId : randomId();
  if (!isHandlerFailure(failure)) logAbout(response, `failed (failure ${id}): ${message}`);
  respondWithText(response, status, `The request has failed. The server's log has the cause, under failure ${id}.`);
}

/** Writes to the runtime's log. The query is left out, since it often holds a key. */
export function logAbout({ req: { method = "", url = "" } }: ServerResponse, whatHappened: string): void {
  console.error("%s", maskSecrets(`${method} ${url.replace(/\?.*/s, "")} ${whatHappened}`));
}

export function thrownIn(failure: unknown): unknown {
  return isHandlerFailure(failure) ? failure.thrown : failure;
}

export function statusFor(error: unknown): number {
  if (hasCode(error, "BACK_PRESSURE", "DEPLOYMENT_UNAVAILABLE", "RUNTIME_STOPPED")) return 503;
  return hasCode(error, "CALL_TIMEOUT") ? 408 : 500;
}
