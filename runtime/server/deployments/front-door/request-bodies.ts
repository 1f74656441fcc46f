import type { IncomingMessage, ServerResponse } from "node:http";
import { MIB } from "../../../base/byte-sizes";
import { ignore, settlesWithin } from "../../../base/deferred";
import type { RequestBody } from "../../../contracts/deployments/http";
import { troupeError } from "../../../contracts/errors/errors";
import type { Call } from "../../../rpc/call";
import type { ClientConnection } from "./client-connection";
import { respondAndClose } from "./own-answers";

/** A body of up to this size travels with its request. */
const INLINE_BODY_BYTES = 64 * 1024;
/** For how long the rest of a body that is too large is read and dropped. */
const DISCARD_MS = 2000;

/** The exchange that a body belongs to. */
export interface BodyReceiver {
  readonly connection: ClientConnection;
  readonly response: ServerResponse;
  readonly settings: { readonly maxBodyMb: number; readonly showErrors: boolean };
  /** Called when the request can be forwarded. */
  send(body: RequestBody, input?: Call["input"]): void;
}

/** The size that the headers declare, which is infinite for a body that comes in chunks. */
export function bodySizeOf({ headers }: IncomingMessage): number {
  return headers["transfer-encoding"] ? Infinity : Number(headers["content-length"] ?? 0);
}

/**
 * Passes a request's body to its receiver, or refuses it. A client that waits for `100 Continue` gets that only here,
 * when nothing is left that would refuse its request unread.
 *
 * A body that is large, or of unknown size, stays in the client's connection until the replica asks for the next chunk.
 * So the front door never holds it whole, and a slow handler slows the client.
 */
export function acceptBody(receiver: BodyReceiver): void {
  const { response, settings } = receiver;
  const request = response.req;
  const size = bodySizeOf(request);
  // Node has answered any other expectation with 417, and HTTP/1.0 has none.
  const waitsToSend = request.headers.expect !== undefined && request.httpVersion === "1.1" && size > 0;
  if (size > settings.maxBodyMb * MIB && size !== Infinity) {
    void refuseTooLarge(receiver, waitsToSend ? undefined : chunksOf(request));
    return;
  }
  if (size === Infinity && request.headers["transfer-encoding"]?.toLowerCase() !== "chunked") {
    return respondAndClose(response, 501, 'The only Transfer-Encoding that this server reads is "chunked".');
  }
  if (waitsToSend) response.writeContinue();
  if (size === 0) receiver.send(null);
  else if (size <= INLINE_BODY_BYTES) readWhole(receiver);
  else receiver.send("streamed", chunkReader(receiver));
}

function readWhole(receiver: BodyReceiver): void {
  const { connection, response } = receiver;
  const chunks: Buffer[] = [];
  connection.onBodyStalled = () => refuseStalled(response);
  response.req.on("data", (chunk: Buffer) => chunks.push(chunk));
  response.req.on("end", () => {
    connection.onBodyStalled = undefined;
    receiver.send(Buffer.concat(chunks));
  });
}

function chunkReader(receiver: BodyReceiver): Call["input"] {
  const { connection, response, settings } = receiver;
  const request = response.req;
  const chunks = chunksOf(request);
  const onStalled = (): void => refuseStalled(response);
  let bytesRead = 0;
  // What the handler left unread has to be read all the same, or the connection could carry no further request.
  response.on("close", () => void chunks.return?.().then(() => request.resume(), ignore));
  return async () => {
    connection.onBodyStalled = onStalled;
    const { value: chunk = null } = await chunks.next();
    // The connection's next request may have begun meanwhile.
    if (connection.onBodyStalled === onStalled) connection.onBodyStalled = undefined;
    bytesRead += chunk?.length ?? 0;
    if (bytesRead > settings.maxBodyMb * MIB) throw await refuseTooLarge(receiver, chunks);
    return chunk;
  };
}

function chunksOf(request: IncomingMessage): AsyncIterator<Buffer, undefined> {
  return request.iterator({ destroyOnReturn: false }) as AsyncIterator<Buffer, undefined>;
}

function refuseStalled(response: ServerResponse): void {
  if (response.writableFinished) response.req.socket.destroy();
  else respondAndClose(response, 408, "The rest of the request's body did not arrive in time.");
}

/** Answers the client with 413, and gives the error to throw at a handler that is reading the body. */
async function refuseTooLarge({ response, settings }: BodyReceiver, rest?: AsyncIterator<Buffer>): Promise<Error> {
  // Some clients read only once they have sent everything. They would see a broken connection, and not the reason.
  if (rest) await settlesWithin(discard(rest), DISCARD_MS);
  const advice = settings.showErrors ? 'Send less, or raise "http.maxBodyMb" in troupe.json.' : "Send less.";
  const message = `The body is larger than ${settings.maxBodyMb} MiB. ${advice}`;
  respondAndClose(response, 413, message);
  return troupeError("INVALID_ARGUMENT", message);
}

async function discard(chunks: AsyncIterator<Buffer>): Promise<void> {
  let next = await chunks.next();
  while (!next.done) next = await chunks.next();
}
