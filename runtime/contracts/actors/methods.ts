import * as z from "zod/mini";
import { method, noParams, nothing, returns } from "../method";
import { nameSchema } from "../options/schemas";
import type { ActorOptions, FamilyOptions } from "../options/types";
import { byId, byName, creation, targetRef } from "../params";
import type { ActorLocation, IncarnationOutcome } from "../routing";
import type { ActorIdentity } from "../values/handle-ref";
import type { ActorInfo } from "./status";

const actor = z.union([byId, z.object({ name: z.string(), namespace: z.string() })]);

/** An actor by its id, or by its name. */
export type ActorSelector = z.output<typeof actor>;

/** What an actor was created with. It may hold secrets, which is why it is no part of the status. */
export interface ActorRegistration {
  /** The constructor's arguments, encoded and in base 64. */
  readonly args: string;
  /** The options without the class's own. */
  readonly options: ActorOptions & FamilyOptions;
}

/** What has been edited since an actor was created, and would not be taken up by a plain restart. */
export interface ActorEdits {
  readonly isCodeEdited: boolean;
  /** Whether `troupe.json` declares the actor with another target, other arguments or other options than it has. */
  readonly isDeclaredDifferently: boolean;
}

export const actorMethods = {
  /** `replaces` is the id of a dead actor. If `troupe.json` declares that one, it then declares the new holder of the name. */
  "actors.spawn": method({
    params: z.extend(creation, { namespace: nameSchema, replaces: z.optional(z.string()) }),
    result: returns<ActorIdentity>(),
    idempotent: false,
  }),
  /**
   * Gives the family of the name in the options. If there is none, this creates one from `target`, or fails without that.
   * `replaces` is as in `actors.spawn`.
   */
  "actors.family": method({
    params: z.object({ target: z.optional(targetRef), options: z.unknown(), replaces: z.optional(z.string()) }),
    result: returns<ActorIdentity>(),
    idempotent: true,
  }),
  /** Also finds replicas, which have no `info`. */
  "actors.get": method({
    params: z.extend(byName, { namespace: nameSchema }),
    result: returns<ActorIdentity & { readonly info?: ActorInfo }>(),
    idempotent: true,
  }),
  "actors.list": method({
    params: noParams,
    result: returns<{ name: string; namespace: string }[]>(),
    idempotent: true,
  }),
  /** The named actors that were ended on purpose. The status leaves them out, but they can be restarted. */
  "actors.listEnded": method({ params: noParams, result: returns<ActorInfo[]>(), idempotent: true }),
  "actors.registration": method({ params: byId, result: returns<ActorRegistration>(), idempotent: true }),
  "actors.edits": method({ params: byId, result: returns<ActorEdits>(), idempotent: true }),
  /** The files from which the actors and families of `troupe.json` were made. */
  "actors.declaredSources": method({ params: noParams, result: returns<string[]>(), idempotent: true }),
  "actors.name": method({
    params: z.extend(byId, { name: nameSchema, namespace: nameSchema }),
    result: nothing,
    idempotent: false,
  }),
  /** Ends an actor that the connection owns, as the end of the connection would. Any other actor is left alone. */
  "actors.release": method({ params: byId, result: nothing, idempotent: true }),
  "actors.kill": method({ params: z.object({ actor, noRestart: z.boolean() }), result: nothing, idempotent: false }),
  "actors.reload": method({ params: z.object({ actor }), result: nothing, idempotent: false }),
  "actors.reset": method({ params: z.object({ actor }), result: nothing, idempotent: false }),
  /** `isCutShort` says that the run before had to be ended before its calls and its `onStop` had finished. */
  "actors.restart": method({
    params: z.object({ actor }),
    result: returns<{ readonly isCutShort: boolean }>(),
    idempotent: false,
  }),
  /**
   * Resets a member of a family that is down. If the family is up, nothing is done, and the caller asks the family itself.
   * `hasFamilyFailed` says that the caller has tried that in vain. `isMissing` says that there was no such member.
   */
  "actors.resetMember": method({
    params: z.object({ actor, key: nameSchema, hasFamilyFailed: z.boolean() }),
    result: returns<{ readonly isDone: boolean; readonly isMissing?: boolean }>(),
    idempotent: false,
  }),
  /** Rejects with `UNRESPONSIVE` if the actor's process does not answer, or its start is stuck. */
  "actors.check": method({ params: z.object({ actor }), result: nothing, idempotent: true }),
  /** Waits until the actor is alive, and says where it takes calls. */
  "actors.locate": method({
    params: z.extend(byId, { callerPid: z.optional(z.int()) }),
    result: returns<ActorLocation>(),
    idempotent: true,
  }),
  /** Says what became of an incarnation that the caller has lost touch with. */
  "actors.fate": method({
    params: z.extend(byId, { incarnation: z.string() }),
    result: returns<IncarnationOutcome>(),
    idempotent: true,
  }),
};
