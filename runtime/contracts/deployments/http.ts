/**
 * A request as the front door sends it to a replica. Headers are a flat list of names and values, so that repeated
 * headers stay apart. A small body is sent whole. A larger body is replaced by an id, with which the replica calls
 * `readBody` for one chunk after another.
 */
export type HttpRequest = [method: string, url: string, headers: string[], body: Uint8Array | number | null];

/** A replica's response. If the body is not complete at once, the replica streams: first this with the first bytes, then chunks. */
export type HttpResponse = [status: number, headers: string[], body: Uint8Array | string | null];

/** What a replica may ask of the front door. */
export interface FrontDoorApi {
  /** The next chunk of a request's body, or `null` at its end. */
  readBody(id: number): Promise<Uint8Array | null>;
}
