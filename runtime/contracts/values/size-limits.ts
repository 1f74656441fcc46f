import { troupeError } from "../errors/errors";
import { MAX_FRAME_BYTES, MAX_REQUEST_BYTES, MAX_STORED_VALUE_BYTES } from "../limits";

/** How large an encoded value may be. Encoding stops there, so a refusal costs no more however large the value is. */
export interface SizeLimit {
  readonly maxBytes: number;
  readonly refusal: () => Error;
}

export const CALL_LIMIT: SizeLimit = {
  maxBytes: MAX_FRAME_BYTES,
  refusal: () => troupeError("NOT_SENDABLE", "The value is too large, since the limit is 1 GiB. Send it in parts."),
};

export const STORAGE_LIMIT: SizeLimit = {
  maxBytes: MAX_STORED_VALUE_BYTES,
  refusal: () =>
    troupeError("NOT_SENDABLE", "The value is too large to store, since the limit is 2 GiB. Write it to a file."),
};

/** For arguments that go to the runtime in base 64, which takes four bytes for three. */
export const REQUEST_ARGUMENTS_LIMIT: SizeLimit = { maxBytes: (MAX_REQUEST_BYTES / 4) * 3, refusal: requestTooLarge };

/** Adds up the parts of a request to the runtime while they are made, so that no more are made once it is too large. */
export class RequestSize {
  #bytes = 0;

  /** Throws if the request is now past the limit. */
  add(bytes: number): void {
    this.#bytes += bytes;
    this.check();
  }

  check(): void {
    if (this.#bytes > MAX_REQUEST_BYTES) throw requestTooLarge();
  }
}

export function requestTooLarge(): Error {
  const problem = `The request is too large, since the limit is ${MAX_REQUEST_BYTES / 1024 ** 2} MiB.`;
  return troupeError("INVALID_ARGUMENT", `${problem} Pass large data as the path of a file, or in a call to an actor.`);
}
