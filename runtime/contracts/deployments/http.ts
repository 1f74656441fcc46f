/**
 * A request as the front door sends it to a replica. The URL's scheme is the protocol that the client spoke, and its path
 * and query are as the client wrote them. Headers are a flat list of names and values, so that repeated headers stay
 * apart. `ends` is absent from a failed request that an earlier release has stored.
 */
export type HttpRequest = [method: string, url: string, headers: string[], body: RequestBody, ends?: ConnectionEnds];

/**
 * A small body travels whole. For the two words, the replica reads one chunk after another as the call's input.
 * - `"streamed"`: the body is large, or of unknown size.
 * - `"upgrade"`: the client asks for another protocol. Only such a request keeps its `upgrade` and `connection` headers.
 *   After a response with the status 101, the input and the response's chunks are the bytes of that protocol.
 */
export type RequestBody = Uint8Array | "streamed" | "upgrade" | null;

/** The two ends of the client's connection to the front door. No other connection to this runtime has the same `id`. */
export type ConnectionEnds = [
  remoteAddress: string,
  remotePort: number,
  localAddress: string,
  localPort: number,
  id: number,
];

/**
 * A replica's response. The headers' names may be in any case. If the body is not complete at once, the replica streams:
 * first this with the first bytes, and then chunks. The stream's return value, if it has one, is a flat list of trailers.
 */
export type HttpResponse = [
  status: number,
  headers: string[],
  body: Uint8Array | string | null,
  statusText?: string | undefined,
];

/** A whole response, or a stream of its head and then its further chunks. */
export type HttpAnswer = HttpResponse | AsyncIterable<HttpResponse | Uint8Array>;

/** A response goes to the front door in one piece if it ends within one turn of the event loop and within this size. */
export const MAX_WHOLE_BYTES = 256 * 1024;

/** What an HTTP request fails with when its handler throws. The replica's log has the stack under `failureId`. */
export interface HandlerFailure {
  readonly failureId: string;
  readonly thrown: unknown;
}

export function isHandlerFailure(error: unknown): error is HandlerFailure {
  return typeof error === "object" && error !== null && "failureId" in error && "thrown" in error;
}

/** The first value of a header in a flat list. `name` is in lower case. */
export function headerIn(headers: readonly string[], name: string): string | undefined {
  for (let index = 0; index < headers.length; index += 2) {
    const candidate = headers[index] as string;
    if (candidate.length === name.length && candidate.toLowerCase() === name) return headers[index + 1];
  }
  return undefined;
}
