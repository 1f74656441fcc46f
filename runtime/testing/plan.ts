import * as z from "zod/mini";
import { isClass, type UserClass } from "../contracts/actors/classes";
import { actorOrFamilyOptions } from "../contracts/actors/options";
import { newTestActorId } from "../contracts/actors/test-actor-id";
import { troupeError } from "../contracts/errors/errors";
import { check, overlay } from "../contracts/options/check";
import { option, optionSet } from "../contracts/options/option-set";
import { nameSchema } from "../contracts/options/schemas";
import { encodeArguments } from "../contracts/values/encode-arguments";
import type { ActorHostSpec } from "../contracts/worker";
import { defaultNamespace } from "../sdk/namespace";
import type { ListedActor } from "../sdk/under-test/test-kit";
import { specOf } from "../server/actors/actor-record";
import { checkRecord } from "../server/actors/check-record";
import type { ActorRecord } from "../server/store/records";
import { Workspace } from "../storage/workspace";
import { describeExport } from "../worker/actors/user-class";
import { keepArguments } from "./kept-arguments";
import { ManualClock } from "./manual-clock";
import { newScratchFolder } from "./scratch-folder";

/** What a test actor is made of, after the checks that the runtime makes of any actor. */
export interface Plan {
  readonly Class: UserClass;
  /** Gives the constructor's arguments. The host is given none. */
  readonly copyArguments: () => unknown[];
  readonly id: string;
  /** What `connect()` finds the actor by. */
  readonly names: Pick<ListedActor, "name" | "className" | "namespace">;
  /** Empty unless the actor is a member. */
  readonly key: string;
  /** How messages name the actor at the start of a sentence. */
  readonly subject: string;
  readonly host: ActorHostSpec;
  /** Whether the actor is durable only because nobody has said otherwise. */
  readonly isDurableByDefault: boolean;
  readonly env: Readonly<Record<string, string>>;
  readonly clock: ManualClock;
  /** Holds the actor's journal, and nothing of any other actor's. */
  readonly folder: string;
}

const testActorOptions = optionSet({
  extends: [actorOrFamilyOptions],
  options: {
    args: option(z.array(z.unknown(), { error: "must be an array. For a single argument, pass [value]" }), ""),
    key: option(nameSchema, ""),
    clock: option(z.instanceof(ManualClock, { error: "must be the clock of another test actor" }), ""),
  },
});

export function planOf(Class: unknown, given: object): Plan {
  if (!isClass(Class)) {
    const message = "testActor() takes the class itself. Import the class, and pass it as in testActor(Counter).";
    throw troupeError("INVALID_TARGET", message);
  }
  const { args, key, clock, ...own } = testActorOptions.check(given, "options of testActor()");
  if (key !== undefined && args !== undefined) {
    throw troupeError(
      "INVALID_ARGUMENT",
      'A member is made as new Class(key), so "key" and "args" do not go together.',
    );
  }
  const className = (Class as { name?: string }).name || "Actor";
  const description = describeExport(Class);
  const staticOptions = check(
    actorOrFamilyOptions.schema,
    description.options ?? {},
    `"static options" of ${className}`,
  );
  const options = overlay(staticOptions, own);
  const record: ActorRecord = {
    id: newTestActorId(),
    name: options.name ?? className,
    namespace: options.namespace ?? defaultNamespace(),
    isFamily: key !== undefined,
    isDetached: false,
    code: { bundle: "", file: className, exportName: "default" },
    args: encodeArguments([]),
    options,
    given: own,
  };
  checkRecord(record, description);

  // A class is often made durable where it is spawned or declared, and the test sees neither.
  const durable = options.durable ?? true;
  // Each test actor has a process of its own, as far as it can tell.
  record.options = { ...options, durable, shared: false };
  const folder = newScratchFolder();
  const { id, subject, host } = specOf(record, new Workspace(folder, folder));
  return {
    Class,
    copyArguments: keepArguments(args ?? []),
    id,
    names: { name: options.name, className, namespace: record.namespace },
    key: key ?? "",
    subject,
    host: host as ActorHostSpec,
    isDurableByDefault: options.durable === undefined,
    env: options.env ?? {},
    clock: clock ?? new ManualClock(),
    folder,
  };
}
