import { type ServerResponse, STATUS_CODES } from "node:http";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../../base/thrown";
import { type HttpRequest, type HttpResponse, isHandlerFailure } from "../../contracts/deployments/http";
import { hasCode, troupeError, TroupeError } from "../../contracts/errors/errors";
import { SystemMethod } from "../../contracts/system-methods";
import type { Call, Route } from "../../rpc/call";
import { invocationOf, invoke } from "../../rpc/invoke";
import { RemoteStream } from "../../rpc/remote-stream";
import { maskSecrets } from "../../storage/known-secrets";
import { headlineOf } from "../../views/notes";

// One HTTP exchange: a request goes to a replica as a call, and the call's answer becomes the response. This code runs
// for every request.

/** The deployment that is to answer a request. */
export interface Upstream {
  readonly router: Route;
  /** Counts a failure that no replica will report: the request reached none, timed out, or its replica died. */
  readonly onFailure: () => void;
}

/** These headers describe one connection, so the front door drops a handler's and writes its own. */
const CONNECTION_HEADERS = new Set(["connection", "keep-alive", "transfer-encoding"]);
const CONNECTION_AND_LENGTH_HEADERS = new Set([...CONNECTION_HEADERS, "content-length"]);

/**
 * Sends a request to a replica, and the answer to the client. The call is cancelled if the client goes away, or if no
 * response has begun within `timeoutS`.
 */
export function forward(
  request: HttpRequest,
  response: ServerResponse,
  { router, onFailure }: Upstream,
  timeoutS: number | undefined,
  input: Call["input"],
): void {
  // `invoke` gives only a promise. The hook is the way to get the call itself, which is needed to cancel it.
  let call: Call | undefined;
  const invocation = invocationOf(router, "", undefined, (submitted) => {
    call = submitted;
    call.input = input;
  });
  const answer = invoke(invocation, SystemMethod.http, request);

  const timeOut = (): void =>
    call?.cancel(troupeError("CALL_TIMEOUT", `There was no response within ${String(timeoutS)} s.`));
  const timer = timeoutS === undefined ? undefined : setTimeout(timeOut, timeoutS * 1000);
  response.on("close", () => {
    clearTimeout(timer);
    if (call && !call.isSettled) call.cancel(troupeError("CLOSED", "The client has gone."));
  });

  answer
    .then((value) => {
      clearTimeout(timer);
      if (value instanceof RemoteStream) return respondInParts(response, value);
      return respondWhole(response, value as HttpResponse);
    })
    .catch((failure: unknown) => {
      const error = isHandlerFailure(failure) ? failure.thrown : failure;
      const status = statusFor(error);
      if (status !== 500 || hasCode(error, "ACTOR_DIED")) onFailure();
      // The message of a crash goes on with the end of the replica's log, which the client must not see.
      const message = error instanceof TroupeError ? headlineOf(error) : messageOf(error);
      respondWithError(response, status, message);
    });
}

export function respondWithError(response: ServerResponse, status: number, message: string): void {
  if (response.writableEnded) return;
  if (response.headersSent) {
    // Cutting the connection is the only way left to say that the response is incomplete.
    response.destroy();
    return;
  }
  const headers = { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff" };
  // The status text is given because an earlier `writeHead` that threw leaves its own text on the response.
  response.writeHead(status, STATUS_CODES[status], headers).end(`${maskSecrets(message)}\n`);
}

function statusFor(error: unknown): number {
  if (hasCode(error, "BACK_PRESSURE", "DEPLOYMENT_UNAVAILABLE", "RUNTIME_STOPPED")) return 503;
  return hasCode(error, "CALL_TIMEOUT") ? 408 : 500;
}

function respondWhole(response: ServerResponse, [status, givenHeaders, body]: HttpResponse): void {
  // The handler's content-length may be wrong, so the body is measured. Only an answer to HEAD has none to measure.
  const isHead = response.req.method === "HEAD";
  const headers = withoutHeaders(givenHeaders, isHead ? CONNECTION_HEADERS : CONNECTION_AND_LENGTH_HEADERS);
  if (!isHead && status !== 204 && status !== 304) {
    headers.push("content-length", String(Buffer.byteLength(body ?? "")));
  }
  response.writeHead(status, headers).end(body);
}

/** The first part is the head of the response, with the bytes that were ready at once. The others are chunks. */
async function respondInParts(response: ServerResponse, parts: RemoteStream): Promise<void> {
  const first = await parts.next();
  const [status, headers, firstBytes] = first.value as HttpResponse;
  response.writeHead(status, withoutHeaders(headers, CONNECTION_HEADERS));
  if (response.req.method === "HEAD") {
    response.end();
    return;
  }
  if (firstBytes?.length) response.write(firstBytes);
  else response.flushHeaders();
  await pipeline(parts, response);
}

/** `headers` is a flat list in which each name, in lower case, is followed by its value. */
function withoutHeaders(headers: readonly string[], names: ReadonlySet<string>): string[] {
  const kept: string[] = [];
  for (let index = 0; index < headers.length; index += 2) {
    const name = headers[index] as string;
    if (!names.has(name)) kept.push(name, headers[index + 1] as string);
  }
  return kept;
}
