import type { IncomingMessage, ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { ignore } from "../../base/deferred";
import type { RequestBody } from "../../contracts/deployments/http";
import { troupeError } from "../../contracts/errors/errors";
import { respondWithError } from "./exchange";

const MIB = 2 ** 20;
/** A body of up to this size travels with its request. */
const INLINE_BODY_BYTES = 64 * 1024;
/** For how long the rest of a body that is too large is read and dropped. */
const DISCARD_MS = 2000;

type ReadChunk = () => Promise<Buffer | null>;

/**
 * Calls `onReady` when the request can be forwarded. If its declared size is over the limit, answers 413 instead.
 *
 * A body that is large, or of unknown size, stays in the client's connection until the replica asks for the next chunk.
 * So the front door never holds it whole, and a slow handler slows the client.
 */
export function acceptBody(
  request: IncomingMessage,
  response: ServerResponse,
  limitMb: number,
  onReady: (body: RequestBody, input?: ReadChunk) => void,
): void {
  const { method, headers } = request;
  const size = headers["transfer-encoding"] ? Infinity : Number(headers["content-length"] ?? 0);
  if (method === "GET" || method === "HEAD" || size === 0) {
    onReady(null);
  } else if (size > limitMb * MIB && size !== Infinity) {
    void refuseTooLarge(chunksOf(request), response, limitMb);
  } else if (size <= INLINE_BODY_BYTES) {
    const chunks: Buffer[] = [];
    request.on("data", (chunk: Buffer) => chunks.push(chunk));
    request.on("end", () => onReady(Buffer.concat(chunks)));
  } else {
    onReady("streamed", chunkReader(request, response, limitMb));
  }
}

function chunkReader(request: IncomingMessage, response: ServerResponse, limitMb: number): ReadChunk {
  const chunks = chunksOf(request);
  let bytesRead = 0;
  // What the handler left unread has to be read all the same, or the connection could carry no further request.
  response.on("close", () => void chunks.return?.().then(() => request.resume(), ignore));
  return async () => {
    const { value: chunk = null } = await chunks.next();
    bytesRead += chunk?.length ?? 0;
    if (bytesRead > limitMb * MIB) throw await refuseTooLarge(chunks, response, limitMb);
    return chunk;
  };
}

function chunksOf(request: IncomingMessage): AsyncIterator<Buffer, undefined> {
  return request.iterator({ destroyOnReturn: false }) as AsyncIterator<Buffer, undefined>;
}

/** Answers the client with 413, and gives the error to throw at a handler that is reading the body. */
async function refuseTooLarge(rest: AsyncIterator<Buffer>, response: ServerResponse, limitMb: number): Promise<Error> {
  // Some clients read only once they have sent everything. They would see a broken connection, and not the reason.
  await Promise.race([discard(rest).catch(ignore), sleep(DISCARD_MS)]);
  const message = `The body is larger than ${limitMb} MiB. Send less, or raise "http.maxBodyMb" in troupe.json.`;
  // Part of the body may be left unread, so the connection can carry no further request.
  response.shouldKeepAlive = false;
  respondWithError(response, 413, message);
  return troupeError("INVALID_ARGUMENT", message);
}

async function discard(chunks: AsyncIterator<Buffer>): Promise<void> {
  let next = await chunks.next();
  while (!next.done) next = await chunks.next();
}
