import { messageOf } from "../../base/thrown";
import type { HttpRequest } from "../../contracts/deployments/http";
import type { ReplicaFailure } from "../../contracts/deployments/metrics";
import { mapExplanation } from "../../contracts/errors/explanation";
import { explainThrown, locationOf } from "../../contracts/errors/stack";
import { SystemMethod } from "../../contracts/system-methods";
import { HANDLE_REF } from "../../contracts/values/handle-ref";
import { refsOfDecoded } from "../../contracts/values/shared-ref";
import type { SizeLimit } from "../../contracts/values/size-limits";
import { decodeValue } from "../../contracts/values/value-reader";
import { encodeValue, type FindRef } from "../../contracts/values/value-writer";
import { Frame, kindOf, valueIn } from "../../rpc/frames";
import type { IncomingCall } from "../../rpc/incoming-call";
import { processHome } from "../../rpc/process-role";
import { maskSecrets } from "../../storage/known-secrets";

const ARGUMENT_LIMIT: SizeLimit = { maxBytes: 1024 * 1024, refusal: () => new RangeError("Too large to keep.") };
const MAX_TEXT_LENGTH = 1000;

interface ArgumentCopy {
  readonly bytes: Uint8Array;
  /** The shared values that the bytes refer to, by their ids. */
  readonly values: ReadonlyMap<string, object>;
}

/**
 * A call's arguments as they arrived, encoded. `null` if they are too large or cannot be encoded, and `undefined` if no
 * copy was needed.
 */
export type ArgumentSnapshot = ArgumentCopy | null | undefined;

/**
 * Copies a call's arguments before it runs, because a method may change the objects that it is given. Primitives cannot
 * change, and an HTTP handler gets a `Request` and not the arguments themselves, so those are encoded only on failure.
 */
export function snapshotArguments({ method, args }: IncomingCall): ArgumentSnapshot {
  const mayChange = method !== SystemMethod.http && args.some((value) => typeof value === "object");
  return mayChange ? tryCopy(args) : undefined;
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
  const copy = snapshot ?? tryCopy(args);
  return copy ? Buffer.from(withValuesIfSmall(copy)).toString("base64") : undefined;
}

/** Shared values are written as references, since most calls succeed, and copying the values would slow each of them. */
function tryCopy(args: readonly unknown[]): ArgumentCopy | null {
  const values = new Map<string, object>();
  const bytes = tryEncode(args, (object) => {
    const ref = refsOfDecoded.get(object);
    if (ref) values.set(ref.id, object);
    return ref;
  });
  return bytes && { bytes, values };
}

/** A shared value has usually been released by the time that someone debugs the failure. */
function withValuesIfSmall({ bytes, values }: ArgumentCopy): Uint8Array {
  if (values.size === 0) return bytes;
  // The arguments are only encoded again, so a handle needs nothing but its reference.
  const args = decodeValue(bytes, (ref) => {
    const value = ref.kind === "value" ? values.get(ref.id) : undefined;
    return value ?? (Object.create({ [HANDLE_REF]: ref }) as object);
  });
  return tryEncode(args) ?? bytes;
}

function tryEncode(args: unknown, findRef?: FindRef): Uint8Array | null {
  try {
    return encodeValue(args, "args", ARGUMENT_LIMIT, findRef);
  } catch {
    return null;
  }
}
