/**
 * Headers are a flat list of names and values, so that repeated ones stay apart. A small body comes with the request.
 * For any other there is a number, under which the replica asks the front door for one chunk after another.
 */
export type HttpRequest = [method: string, url: string, headers: string[], body: Uint8Array | number | null];

/** A response that is not complete at once is a stream instead: this with its first bytes, and then further chunks. */
export type HttpResponse = [status: number, headers: string[], body: Uint8Array | string | null];

/** What a replica may ask of the front door. */
export interface FrontDoorApi {
  /** The next chunk of a request's body, or `null` at its end. */
  readBody(id: number): Promise<Uint8Array | null>;
}
