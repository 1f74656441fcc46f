import { messageOf } from "../../base/thrown";
import type { HttpRequest } from "../../contracts/deployments/http";
import type { ReplicaFailure } from "../../contracts/deployments/metrics";
import { mapExplanation } from "../../contracts/errors/explanation";
import { explainThrown, locationOf } from "../../contracts/errors/stack";
import { SystemMethod } from "../../contracts/system-methods";
import { encodeReceived } from "../../contracts/values/value-writer";
import { Frame, kindOf, valueIn } from "../../rpc/frames";
import type { IncomingCall } from "../../rpc/incoming-call";
import { processHome } from "../../rpc/process-role";
import { maskSecrets } from "../../storage/known-secrets";

const MAX_ARGUMENT_BYTES = 1024 * 1024;
const MAX_TEXT_LENGTH = 1000;

/**
 * A call's arguments as they arrived, encoded. `null` if they are too large or cannot be encoded, and `undefined` if no
 * copy was needed.
 */
export type ArgumentSnapshot = Uint8Array | null | undefined;

/**
 * Copies a call's arguments before it runs, because a method may change the objects that it is given. Primitives cannot
 * change, and an HTTP handler gets a `Request` and not the arguments themselves, so those are encoded only on failure.
 */
export function snapshotArguments({ method, args }: IncomingCall): ArgumentSnapshot {
  const mayChange = method !== SystemMethod.http && args.some((value) => typeof value === "object");
  return mayChange ? tryEncode(args) : undefined;
}

/** What the runtime needs to show a failed request, and to repeat it under a debugger. */
export function describeFailure(
  call: IncomingCall,
  answer: Uint8Array,
  { args: snapshot, status, failureId }: { args: ArgumentSnapshot; status?: number; failureId?: string },
): ReplicaFailure {
  const error = kindOf(answer) === Frame.error ? valueIn(answer) : undefined;
  const forDisplay = (text: string): string => maskSecrets(text).slice(0, MAX_TEXT_LENGTH);
  const explanation =
    error === undefined
      ? {
          message: `Status ${status ?? 500}, with no error thrown.\nIf a framework caught one, the deployment's log may have it.`,
        }
      : explainThrown(error, processHome()?.root ?? "");
  return {
    id: failureId,
    method: call.method,
    title: forDisplay(titleOf(call)),
    ...mapExplanation(explanation, forDisplay),
    location: locationOf(error),
    errorMessage: error === undefined ? undefined : messageOf(error),
    args: repeatableArguments(call, snapshot),
  };
}

function titleOf({ method, args }: IncomingCall): string {
  if (method !== SystemMethod.http) return `${method}()`;
  const [httpMethod, url] = args as HttpRequest;
  // Only the path is shown, since a query often holds a key.
  const path = url.replace(/^https?:\/\/[^/]*|\?.*/gs, "");
  return `${httpMethod} ${path}`;
}

/** The arguments in base 64, or nothing if the call cannot be repeated. */
function repeatableArguments({ method, args }: IncomingCall, snapshot: ArgumentSnapshot): string | undefined {
  // A word stands for a body that was streamed, and that is gone once it has been read.
  const hasStreamedBody = method === SystemMethod.http && typeof (args as HttpRequest)[3] === "string";
  if (hasStreamedBody || snapshot === null) return undefined;
  const bytes = snapshot ?? tryEncode(args);
  return bytes ? Buffer.from(bytes).toString("base64") : undefined;
}

function tryEncode(args: readonly unknown[]): Uint8Array | null {
  try {
    const bytes = encodeReceived(args, "args");
    return bytes.length > MAX_ARGUMENT_BYTES ? null : bytes;
  } catch {
    return null;
  }
}
