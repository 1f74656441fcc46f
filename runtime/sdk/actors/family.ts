import { troupeError } from "../../contracts/errors/errors";
import { nameProblem } from "../../contracts/names";
import type { FamilyOptions } from "../../contracts/options/types";
import { SystemMethod } from "../../contracts/system-methods";
import { targetName } from "../../contracts/target";
import type { FamilyRef } from "../../contracts/values/handle-ref";
import { invocationOf, invoke } from "../../rpc/invoke";
import type { Client } from "../client";
import type { Handle, Untyped } from "../handle-types";
import { resolveTarget } from "../targets";

/** A target names a source file, with or without an export. Any other text is a family's name. */
const TARGET_TEXT = /\.[cm]?[jt]sx?(:[^:]*)?$/;

/** One actor for each key, such as a chat room or a user. */
export class Family<T = Untyped> {
  /** @internal */
  constructor(
    private readonly client: Client,
    /** @internal */
    readonly ref: FamilyRef,
  ) {}

  get name(): string {
    return this.ref.options.name;
  }

  /** A handle to the member with this key. The member is made on its first call, as `new Class(key)`. */
  get(key: string): Handle<T> {
    const problem = typeof key === "string" ? nameProblem(key) : "must be a string";
    if (problem) throw troupeError("INVALID_ARGUMENT", `The key of a member of "${this.name}" ${problem}.`);
    return this.client.handle({ kind: "member", family: this.ref, key }) as Handle<T>;
  }

  /** The keys of all members, awake or asleep. */
  keys(): Promise<string[]> {
    const route = this.client.linkToFamily(this.ref);
    return invoke(invocationOf(route), SystemMethod.keys, []) as Promise<string[]>;
  }
}

/** @internal `given` is a class, a target, or the name of a family that exists. */
export function familyRefOf(given: unknown, options: FamilyOptions, ownNamespace: string, root: string): FamilyRef {
  const { namespace = ownNamespace } = options;
  const isName = typeof given === "string" && !TARGET_TEXT.test(given) && options.name === undefined;
  if (isName) return { options: { ...options, name: given, namespace } };
  const target = resolveTarget(given, root);
  const { name = targetName(target) } = options;
  return { target, options: { ...options, name, namespace } };
}
