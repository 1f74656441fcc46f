import { accessTo, type KeptBy, type SharedAccess, type SharedRef } from "./shared-ref";
import { decodeValue, type ReviveHandle } from "./value-reader";

/**
 * Gives a callee the shared values in its arguments, in place of their references. Only arguments are read in this way.
 * In results and stored data a reference stays a reference, so those can always be read.
 *
 * `revive` never throws for a value, since that would end the connection whose frame is being read. So after each
 * decoding, its user must ask `takeObstacle` whether the arguments are whole.
 */
export class ArgumentResolver {
  #fetches: Promise<void>[] | undefined;
  #failure: Error | undefined;
  /** Stands for the arguments that are being decoded, once a value has been met in them. */
  #use: object | undefined;

  constructor(
    private readonly reviveHandle: ReviveHandle,
    private readonly keptBy: KeptBy,
  ) {}

  readonly revive: ReviveHandle = (ref) => (ref.kind === "value" ? this.#valueOf(ref) : this.reviveHandle(ref));

  /** Gives the reason why a value cannot be had, or a promise after which the arguments can be decoded again. */
  takeObstacle(): Error | Promise<unknown> | undefined {
    const obstacle = this.#failure ?? (this.#fetches && Promise.all(this.#fetches));
    this.#failure = undefined;
    this.#fetches = undefined;
    this.#use = undefined;
    return obstacle;
  }

  #valueOf(ref: SharedRef): unknown {
    try {
      const access = accessTo(this.reviveHandle(ref)) as SharedAccess;
      const fetching = access.fetch(this.keptBy);
      this.#use ??= {};
      if (!fetching) return access.read(this.keptBy, this.#use, this.reviveHandle);
      this.#fetches ??= [];
      this.#fetches.push(fetching);
    } catch (error) {
      this.#failure ??= error as Error;
    }
    return undefined;
  }
}

/** Decodes arguments for the code that is to get them. A string holds them in base 64. */
export async function resolveArguments(
  encoded: string | Uint8Array,
  revive: ReviveHandle,
  keptBy: KeptBy,
): Promise<unknown[]> {
  const bytes = typeof encoded === "string" ? Buffer.from(encoded, "base64") : encoded;
  const resolver = new ArgumentResolver(revive, keptBy);
  for (;;) {
    const args = decodeValue(bytes, resolver.revive) as unknown[];
    const obstacle = resolver.takeObstacle();
    if (!obstacle) return args;
    if (obstacle instanceof Error) throw obstacle;
    await obstacle;
  }
}
