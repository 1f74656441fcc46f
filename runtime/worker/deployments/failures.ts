import { Scrubber } from "../../base/secrets";
import { messageOf } from "../../base/thrown";
import type { HttpRequest } from "../../contracts/deployments/http";
import type { ReplicaFailure } from "../../contracts/deployments/metrics";
import { describeThrown, locationOf } from "../../contracts/errors/stack";
import { SystemMethod } from "../../contracts/system-methods";
import { encodeValue } from "../../contracts/values/value-writer";
import { Frame, kindOf, valueIn } from "../../rpc/frames";
import type { IncomingCall } from "../../rpc/incoming-call";
import { processHome } from "../../rpc/process-role";

const MAX_ARGUMENT_BYTES = 1024 * 1024;
const MAX_TEXT_LENGTH = 1000;

/** A method may change the objects that it is given, so they are kept as they arrived. `null` if they are too large. */
export function argumentsOf({ method, args }: IncomingCall): Uint8Array | null | undefined {
  return method !== SystemMethod.http && args.some((value) => typeof value === "object") ? encoded(args) : undefined;
}

/** What the runtime needs to show a failed request and to make it again. `frame` is the answer that it got. */
export function failureOf({ method, args }: IncomingCall, frame: Uint8Array, kept = encoded(args)): ReplicaFailure {
  const error = kindOf(frame) === Frame.error ? valueIn(frame) : undefined;
  const [verb, url, , body] = method === SystemMethod.http ? (args as HttpRequest) : [];
  const scrubber = Scrubber.of(process.env, { all: true });
  const shown = (text: string): string => scrubber.scrub(text).slice(0, MAX_TEXT_LENGTH);
  return {
    method,
    // A query often holds a key.
    title: shown(url === undefined ? `${method}()` : `${verb ?? ""} ${url.replace(/^http:\/\/[^/]*|\?.*/gs, "")}`),
    message:
      error === undefined
        ? "It answered with a server error."
        : shown(describeThrown(error, processHome()?.root ?? "")),
    location: locationOf(error),
    errorMessage: error === undefined ? undefined : messageOf(error),
    // A body that was streamed has been read, and is gone.
    args: typeof body === "number" || !kept ? undefined : Buffer.from(kept).toString("base64"),
  };
}

function encoded(args: readonly unknown[]): Uint8Array | null {
  try {
    const bytes = encodeValue(args, "args");
    return bytes.length > MAX_ARGUMENT_BYTES ? null : bytes;
  } catch {
    return null;
  }
}
