import { parseTarget, type TargetRef } from "../contracts/target";
import { encodeArguments } from "../contracts/values/encode-arguments";
import type { RecordOf } from "./store/records";
import type { Store } from "./store/store";

/**
 * Remembers, for one application of `troupe.json`, which actors or which batchers came from the file. The file may
 * remove only those, and never something that a program created.
 */
export class Declarations {
  readonly #current = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly kind: RecordOf<"declarations">["kind"],
  ) {}

  /** Notes that the file declares the thing with this id. */
  async add(id: string): Promise<void> {
    this.#current.add(id);
    if (!this.#stored().includes(id)) await this.store.put("declarations", { id, kind: this.kind });
  }

  /** The ids that an earlier version of the file declared, and that have not been added this time. */
  stale(): string[] {
    return this.#stored().filter((id) => !this.#current.has(id));
  }

  forget(id: string): Promise<void> {
    return this.store.remove("declarations", id);
  }

  #stored(): string[] {
    const own = this.store.all("declarations").filter(({ kind }) => kind === this.kind);
    return own.map(({ id }) => id);
  }
}

export function isDeclared(store: Store, id: string): boolean {
  return store.all("declarations").some((declaration) => declaration.id === id);
}

/** A target and its arguments as `troupe.json` has them, in the form in which a client would send them. */
export function declaredCode(root: string, target: string, args: unknown[] = []): { target: TargetRef; args: string } {
  return { target: parseTarget(target, root), args: encodeArguments(args) };
}
