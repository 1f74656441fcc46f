import { type IncomingMessage, type ServerResponse, STATUS_CODES } from "node:http";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { ignore } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { firstLine } from "../../base/words";
import type { FrontDoorApi, HttpRequest, HttpResponse } from "../../contracts/deployments/http";
import { hasCode, troupeError, TroupeError } from "../../contracts/errors/errors";
import { SystemMethod } from "../../contracts/system-methods";
import type { Call, Route } from "../../rpc/call";
import { invocationOf, invoke } from "../../rpc/invoke";
import { RemoteStream } from "../../rpc/remote-stream";

const INLINE_BODY_BYTES = 64 * 1024;
/** These describe one connection, and the front door makes its own. */
const FRAMING_HEADERS = new Set(["connection", "keep-alive", "transfer-encoding"]);
const COUNTED_HEADERS = new Set([...FRAMING_HEADERS, "content-length"]);

/** How long the rest of a body that is too large is read and dropped. */
const DISCARD_MS = 2000;

/** The bodies of the requests under way, for replicas to read. */
export class RequestBodies implements FrontDoorApi {
  readonly #open = new Map<number, () => Promise<Buffer | null>>();
  #lastId = 0;

  /** Gives `done` a small body whole, and for any other the number under which to read it. */
  take(
    request: IncomingMessage,
    response: ServerResponse,
    limitMb: number,
    done: (body: HttpRequest[3]) => void,
  ): void {
    const { method, headers } = request;
    const size = headers["transfer-encoding"] ? Infinity : Number(headers["content-length"] ?? 0);
    if (method === "GET" || method === "HEAD" || size === 0) return done(null);
    if (size > limitMb * 2 ** 20 && size < Infinity) return void refuseBody(chunksOf(request), response, limitMb);
    if (size <= INLINE_BODY_BYTES) {
      const chunks: Buffer[] = [];
      return void request
        .on("data", (chunk: Buffer) => chunks.push(chunk))
        .on("end", () => done(Buffer.concat(chunks)));
    }
    const id = ++this.#lastId;
    const chunks = chunksOf(request);
    let bytes = 0;
    this.#open.set(id, async () => {
      const chunk = (await chunks.next()).value ?? null;
      if ((bytes += chunk?.length ?? 0) <= limitMb * 2 ** 20) return chunk;
      throw await refuseBody(chunks, response, limitMb);
    });
    response.on("close", () => {
      this.#open.delete(id);
      // What the handler left unread has to be read all the same, or the connection could carry no further request.
      chunks.return?.().then(() => request.resume(), ignore);
    });
    done(id);
  }

  async readBody(id: number): Promise<Uint8Array | null> {
    const read = this.#open.get(id);
    if (!read) throw troupeError("CLOSED", "The request has ended, so its body can no longer be read.");
    return read();
  }
}

function chunksOf(request: IncomingMessage): AsyncIterator<Buffer, undefined> {
  return request.iterator({ destroyOnReturn: false }) as AsyncIterator<Buffer, undefined>;
}

/** Answers the client, and gives the error for the handler. */
async function refuseBody(rest: AsyncIterator<Buffer>, response: ServerResponse, limitMb: number): Promise<Error> {
  // A client that reads only once it has sent everything would see a broken connection, and not the reason.
  const discard = async (): Promise<void> => {
    while (!(await rest.next()).done);
  };
  await Promise.race([discard().catch(ignore), sleep(DISCARD_MS)]);
  const message = `The body is larger than ${limitMb} MiB. Send less, or raise "http.maxBodyMb" in troupe.json.`;
  // Some of it may be left unread, so the connection can carry no further request.
  response.shouldKeepAlive = false;
  refuse(response, 413, message);
  return troupeError("INVALID_ARGUMENT", message);
}

/** Sends a request to a replica, and its answer to the client. A client that goes away cancels it. */
export function forward(
  request: HttpRequest,
  response: ServerResponse,
  { router, onFailure }: { readonly router: Route; readonly onFailure: () => void },
  timeoutS: number | undefined,
): void {
  let call: Call | undefined;
  const answer = invoke(
    invocationOf(router, "", undefined, (made) => (call = made)),
    SystemMethod.http,
    request,
  );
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
      return value instanceof RemoteStream ? respondInParts(response, value) : respond(response, value as HttpResponse);
    })
    .catch((error: unknown) => {
      const isUnavailable = hasCode(error, "BACK_PRESSURE", "DEPLOYMENT_UNAVAILABLE", "RUNTIME_STOPPED");
      if (isUnavailable || hasCode(error, "CALL_TIMEOUT", "ACTOR_DIED")) onFailure();
      // The end of a log, which follows the reason for a crash, is not for whoever sent the request.
      const message = error instanceof TroupeError ? firstLine(error.message) : messageOf(error);
      refuse(response, isUnavailable ? 503 : hasCode(error, "CALL_TIMEOUT") ? 408 : 500, message);
    });
}

export function refuse(response: ServerResponse, status: number, message: string): void {
  if (response.writableEnded) return;
  // Cutting the connection is the only way left to say that a response is incomplete.
  if (response.headersSent) return void response.destroy();
  const headers = { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff" };
  // A head that could not be written has left its own status text behind.
  response.writeHead(status, STATUS_CODES[status], headers).end(`${message}\n`);
}

function respond(response: ServerResponse, [status, given, body]: HttpResponse): void {
  // The length of a body that is here in full is better counted than believed.
  const isCounted = response.req.method !== "HEAD";
  const headers = without(given, isCounted ? COUNTED_HEADERS : FRAMING_HEADERS);
  if (isCounted && status !== 204 && status !== 304) {
    headers.push("content-length", String(Buffer.byteLength(body ?? "")));
  }
  response.writeHead(status, headers).end(body);
}

async function respondInParts(response: ServerResponse, parts: RemoteStream): Promise<void> {
  const [status, headers, start] = (await parts.next()).value as HttpResponse;
  response.writeHead(status, without(headers, FRAMING_HEADERS));
  if (response.req.method === "HEAD") return void response.end();
  if (start?.length) response.write(start);
  else response.flushHeaders();
  await pipeline(parts, response);
}

function without(headers: readonly string[], names: ReadonlySet<string>): string[] {
  return headers.filter((_, index) => !names.has(headers[index - (index % 2)] as string));
}
