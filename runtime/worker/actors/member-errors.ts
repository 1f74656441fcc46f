// What the calls of a member are answered with when that member ends before they do.
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import { locationOf } from "../../contracts/errors/stack";
import type { ActorHostSpec } from "../../contracts/worker";
import type { IncomingCall } from "../../rpc/incoming-call";
import { markAsInterruption } from "../../rpc/interruption";
import { AlarmCall } from "./alarm-call";
import type { WitnessedCrash } from "./crash-witness";
import { giveUpAsLost } from "./mailbox";

export function memberDied({ name = "" }: ActorHostSpec, key: string, reason: string, failure?: unknown): Error {
  const details = failure instanceof TroupeError ? { cause: failure.cause ?? failure, location: failure.location } : {};
  const message = `Member "${key}" of "${name}" is dead: ${reason}`;
  return troupeError("ACTOR_DIED", message, { ...details, reason: { message: reason } });
}

/** The code is that of a crash which a restart follows. */
export function memberFailed({ name = "" }: ActorHostSpec, key: string, { message, thrown }: WitnessedCrash): Error {
  const reason = `${message}. Its next call makes it again.`;
  const text = `Member "${key}" of "${name}" could not finish the call, which may or may not have run: ${reason}`;
  const details = { cause: thrown, location: locationOf(thrown), reason: { message: reason } };
  return markAsInterruption(troupeError("ACTOR_UNAVAILABLE", text, details));
}

/** An error would count against an alarm, so that gets none. */
export function dismissWith(error: Error): (call: IncomingCall) => void {
  return (call) => (call instanceof AlarmCall ? giveUpAsLost(call) : call.reject(error));
}
