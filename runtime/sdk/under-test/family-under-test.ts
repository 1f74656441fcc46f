import { hasCode, type TroupeError, troupeError } from "../../contracts/errors/errors";
import type { FamilyRef } from "../../contracts/values/handle-ref";
import { Family } from "../actors/family";
import type { Client } from "../client";
import type { Handle } from "../handle-types";
import { type ListedActor, testKit } from "./test-kit";

/** @internal A family whose members are the test actors of its class or name. Any other member runs in a worker. */
export class FamilyUnderTest<T> extends Family<T> {
  #inWorker: Family<T> | undefined;

  constructor(
    client: Client,
    ref: FamilyRef,
    /** The class, target or name by which the family was asked for. */
    private readonly given: unknown,
    private readonly makeInWorker: () => Family<T>,
  ) {
    super(client, ref);
  }

  override get(key: string): Handle<T> {
    const member = this.#testMembers().find((actor) => actor.key === key);
    if (member) return member.handle as Handle<T>;
    try {
      return this.#familyInWorker().get(key);
    } catch (error) {
      const problem = `The member "${key}" of "${this.name}" is no test actor, so it would run in a worker.`;
      throw withAdvice(`${problem} To run it here, first call testActor(${this.name}, { key: "${key}" }).`, error);
    }
  }

  override async keys(): Promise<string[]> {
    const keys = new Set(this.#testMembers().map(({ key }) => key));
    if (keys.size > 0 && !this.#inWorker) return [...keys].sort();
    return [...new Set([...(await this.#familyInWorker().keys()), ...keys])];
  }

  #familyInWorker(): Family<T> {
    this.#inWorker ??= this.makeInWorker();
    return this.#inWorker;
  }

  #testMembers(): ListedActor[] {
    const { name, namespace } = this.ref.options;
    const isOfFamily = (actor: ListedActor): boolean =>
      actor.name === undefined ? actor.Class === this.given || actor.className === name : actor.name === name;
    const listed = testKit()?.listed() ?? [];
    return listed.filter((actor) => actor.key !== "" && actor.namespace === namespace && isOfFamily(actor));
  }
}

/** @internal Puts the advice before the message of an error which says that a class cannot run in a worker. */
export function withAdvice(advice: string, error: unknown): unknown {
  if (!hasCode(error, "UNKNOWN_ORIGIN", "INVALID_TARGET")) return error;
  const { code, message } = error as TroupeError;
  return troupeError(code, `${advice} ${message}`);
}
