import type { ServerResponse } from "node:http";
import { headerIn, type HttpResponse } from "../../../contracts/deployments/http";
import type { RemoteStream } from "../../../rpc/remote-stream";
import { setHeader } from "./headers";
import { logAbout } from "./own-answers";
import { bytesOf, MAX_WRITE_BYTES, writeAtClientsPace } from "./writes";

// Writes a replica's response to the client. The front door decides how a body is framed, and never trusts a handler's
// content-length: a wrong one would make the client take a part of this response for the next.

/** Gives a promise only for a body that is too large for one write. */
export function respondWhole(response: ServerResponse, answer: HttpResponse): Promise<void> | undefined {
  const [status, headers, body, statusText] = answer;
  const size = body === null ? 0 : Buffer.byteLength(body);
  const hasBody = mayHaveBody(response, status);
  setLength(headers, hasBody ? measuredLength(response, headers, size) : lengthWithoutBody(status, headers, size));
  setHeader(headers, "trailer", undefined);
  response.writeHead(status, statusText, headers);
  if (hasBody && size > MAX_WRITE_BYTES) return endWithLargeBody(response, bytesOf(body));
  response.end(hasBody ? body : null);
  return undefined;
}

/** `head` has the bytes that were ready at once. Resolves with whether the body was as long as its header said. */
export async function respondInParts(
  response: ServerResponse,
  head: HttpResponse,
  rest: RemoteStream,
): Promise<boolean> {
  const [status, headers, firstBytes, statusText] = head;
  if (!mayHaveBody(response, status)) {
    await respondWhole(response, [status, headers, null, statusText]);
    return true;
  }
  let chunk = bytesOf(firstBytes);
  const length = declaredLength(headers);
  // Until the head is sent, a length that is already wrong can still be left out.
  if (length !== undefined && chunk.length > length) {
    logWrongLength(response, length, "more");
    setHeader(headers, "content-length", undefined);
    return respondInParts(response, head, rest);
  }
  setLength(headers, length?.toString());
  if (length !== undefined || response.req.httpVersion !== "1.1") setHeader(headers, "trailer", undefined);
  response.writeHead(status, statusText, headers);
  if (chunk.length === 0) response.flushHeaders();

  const { socket } = response.req;
  let sent = 0;
  while (length === undefined || sent + chunk.length <= length) {
    await writeAtClientsPace(response, socket, chunk);
    sent += chunk.length;
    const next = await rest.next();
    if (next.done) return end(response, length, sent, next.value as string[] | undefined);
    chunk = bytesOf(next.value as Uint8Array | string);
  }
  logWrongLength(response, length, "more");
  // A client that has all the bytes that it was promised may have sent its next request already.
  if (sent === length) response.end();
  else response.destroy();
  return false;
}

function end(
  response: ServerResponse,
  length: number | undefined,
  sent: number,
  trailers: string[] | undefined,
): boolean {
  if (length !== undefined && sent < length && !response.req.socket.destroyed) {
    logWrongLength(response, length, `only ${sent}`);
    response.destroy();
    return false;
  }
  if (trailers) response.addTrailers(pairsOf(trailers));
  response.end();
  return true;
}

async function endWithLargeBody(response: ServerResponse, body: Uint8Array): Promise<void> {
  await writeAtClientsPace(response, response.req.socket, body);
  response.end();
}

/** The length goes last, because Node refuses a `content-disposition` with Latin-1 in it once it has seen a length. */
function setLength(headers: string[], length: string | undefined): void {
  setHeader(headers, "content-length", undefined);
  if (length !== undefined) headers.push("content-length", length);
}

function mayHaveBody({ req }: ServerResponse, status: number): boolean {
  return req.method !== "HEAD" && status !== 204 && status !== 205 && status !== 304;
}

function measuredLength(response: ServerResponse, headers: readonly string[], size: number): string {
  const measured = String(size);
  const given = headerIn(headers, "content-length");
  if (given !== undefined && given !== measured) logWrongLength(response, given, measured);
  return measured;
}

/** An answer to HEAD, and a 304, may say how long the body would have been. */
function lengthWithoutBody(status: number, headers: readonly string[], unsentBytes: number): string | undefined {
  if (status === 204) return undefined;
  if (status === 205) return "0";
  return unsentBytes > 0 && status !== 304 ? String(unsentBytes) : declaredLength(headers)?.toString();
}

function declaredLength(headers: readonly string[]): number | undefined {
  const value = headerIn(headers, "content-length");
  return value !== undefined && /^\d{1,15}$/.test(value) ? Number(value) : undefined;
}

function logWrongLength(response: ServerResponse, length: number | string, found: string): void {
  logAbout(
    response,
    `was answered with a content-length of ${length} bytes, but the body had ${found}. Mend or drop that header.`,
  );
}

function pairsOf(flat: readonly string[]): [string, string][] {
  return flat.flatMap((name, index) =>
    index % 2 === 0 ? [[name, flat[index + 1] as string] satisfies [string, string]] : [],
  );
}
