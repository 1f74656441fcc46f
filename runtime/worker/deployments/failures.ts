import { Frame, kindOf, valueIn } from "../../io/frames";
import type { IncomingCall } from "../../io/incoming-call";
import { encodeValue } from "../../io/value-writer";
import { messageOf } from "../../protocol/errors";
import type { HttpRequest } from "../../protocol/http";
import type { ReplicaFailure } from "../../protocol/metrics";
import { Scrubber } from "../../protocol/secrets";
import { describeThrown, locationOf } from "../../protocol/stack";
import { SystemMethod } from "../../protocol/system-methods";
import { processContext } from "../../sdk/process-context";

const MAX_ARGUMENT_BYTES = 1024 * 1024;
const MAX_TEXT_LENGTH = 1000;

/** What the runtime needs to show a failed request and to make it again. `frame` is the answer that it got. */
export function failureOf({ method, args }: IncomingCall, frame: Uint8Array): ReplicaFailure {
  const error = kindOf(frame) === Frame.error ? valueIn(frame) : undefined;
  const [verb, url, , body] = method === SystemMethod.http ? (args as HttpRequest) : [];
  const scrubber = Scrubber.of(process.env);
  const shown = (text: string): string => scrubber.scrub(text).slice(0, MAX_TEXT_LENGTH);
  return {
    method,
    // A query often holds a key.
    title: shown(url === undefined ? `${method}()` : `${verb ?? ""} ${new URL(url).pathname}`),
    message:
      error === undefined
        ? "It answered with a server error."
        : shown(describeThrown(error, processContext.home?.root ?? "")),
    location: locationOf(error),
    errorMessage: error === undefined ? undefined : messageOf(error),
    // A body that was streamed has been read, and is gone.
    args: typeof body === "number" ? undefined : encoded(args),
  };
}

function encoded(args: readonly unknown[]): string | undefined {
  try {
    const bytes = encodeValue(args, "args");
    return bytes.length > MAX_ARGUMENT_BYTES ? undefined : Buffer.from(bytes).toString("base64");
  } catch {
    return undefined;
  }
}
