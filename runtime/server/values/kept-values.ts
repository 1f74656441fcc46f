import { copyFileSync, existsSync, linkSync, mkdirSync, statSync } from "node:fs";
import { open } from "node:fs/promises";
import type { Timer } from "../../base/clock";
import { sharedIdsIn } from "../../contracts/values/find-shared";
import { valueGone } from "../../contracts/values/shared-ref";
import type { SharedValuesInfo } from "../../contracts/values/status";
import { syncFolder } from "../../storage/atomic-file";
import { valueIdsIn, valuePath } from "../../storage/value-file";
import type { Services } from "../services";
import type { ActorRecord, ApplicationRecord } from "../store/records";
import { removeValueFile } from "./remove-value";

const SWEEP_DELAY_MS = 500;

/**
 * Keeps the shared values that stored arguments name, because a restart or a rollback runs a constructor again, perhaps
 * long after the value's owner has gone. A kept value is a second link to the owner's file, and so takes no more room.
 * It stays for as long as a record, a living actor or a request under way names it.
 */
export class KeptValues {
  readonly #folder: string;
  /** The ids of each request that is under way. */
  readonly #requests = new Set<readonly string[]>();
  /** The size of each kept value, by its id. */
  readonly #sizes = new Map<string, number>();
  /** What the latest sweep found in each of the stored arguments. */
  #idsByArgs = new Map<string, string[]>();
  #sweepTimer: Timer | undefined;

  constructor(private readonly services: Services) {
    this.#folder = services.workspace.valuesFolder("runtime");
    for (const id of valueIdsIn(this.#folder)) this.#sizes.set(id, statSync(valuePath(this.#folder, id)).size);
    services.changes.subscribe(() => this.sweepSoon());
  }

  /**
   * Runs a request that stores these arguments, and keeps their values meanwhile. The links are made before this yields,
   * since the client's next request may be a release. With `isRenewal`, the arguments may be those of a present record,
   * whose values have been released.
   */
  async during<T>(args: readonly string[], request: () => T | Promise<T>, { isRenewal = false } = {}): Promise<T> {
    const ids = [...new Set(args.flatMap(sharedIdsIn))];
    if (ids.length === 0) return request();
    this.#requests.add(ids);
    try {
      for (const id of ids) if (!isRenewal || !this.#sizes.has(id)) this.#keep(id);
      // An owner does not sync its file, which until now had no need to outlast a power cut.
      for (const id of ids) await syncFile(valuePath(this.#folder, id));
      syncFolder(this.#folder);
      return await request();
    } finally {
      this.#requests.delete(ids);
      this.#sweep();
    }
  }

  has(id: string): boolean {
    return this.#sizes.has(id);
  }

  sweepSoon(): void {
    if (this.#sizes.size === 0) return;
    this.#sweepTimer ??= this.services.clock.after(SWEEP_DELAY_MS, () => this.#sweep());
  }

  /** The values that only the runtime still holds. */
  status(isOwned: (id: string) => boolean): SharedValuesInfo[] {
    const sizes = [...this.#sizes].flatMap(([id, bytes]) => (isOwned(id) ? [] : bytes));
    const bytes = sizes.reduce((sum, size) => sum + size, 0);
    return sizes.length > 0 ? [{ owner: "runtime, for constructors", pid: null, count: sizes.length, bytes }] : [];
  }

  #keep(id: string): void {
    const owned = valuePath(this.services.workspace.valuesFolder(), id);
    if (!existsSync(owned)) throw valueGone();
    if (this.#sizes.has(id)) return;
    const kept = valuePath(this.#folder, id);
    mkdirSync(this.#folder, { recursive: true, mode: 0o700 });
    try {
      linkSync(owned, kept);
    } catch {
      // The file system allows no links.
      copyFileSync(owned, kept);
    }
    this.#sizes.set(id, statSync(kept).size);
  }

  #sweep(): void {
    this.#sweepTimer?.cancel();
    this.#sweepTimer = undefined;
    const known = this.#idsByArgs;
    this.#idsByArgs = new Map(this.#storedArguments().map((args) => [args, known.get(args) ?? sharedIdsIn(args)]));
    const needed = new Set([...this.#idsByArgs.values(), ...this.#requests].flat());
    for (const id of this.#sizes.keys()) if (!needed.has(id)) this.#remove(id);
    if (this.#sizes.size === 0) this.#idsByArgs.clear();
  }

  #remove(id: string): void {
    removeValueFile(this.#folder, id);
    this.#sizes.delete(id);
    this.services.changes.notify();
  }

  #storedArguments(): string[] {
    const { store, supervisor } = this.services;
    return [
      ...store.all("actors").flatMap(argumentsOfActor),
      ...store.all("applications").flatMap(argumentsOfApplication),
      ...supervisor.living().flatMap(({ spec: { host } }) => ("args" in host ? host.args : [])),
    ];
  }
}

/** A named actor that has died of a fault can be restarted. */
function argumentsOfActor({ name, args, death, pendingUpdate }: ActorRecord): string[] {
  if (death && (death.isExpected || name === undefined)) return [];
  return pendingUpdate ? [args, pendingUpdate.args] : [args];
}

function argumentsOfApplication({ deployments, history = [] }: ApplicationRecord): string[] {
  const present = deployments.flatMap(({ target, lastGood }) => (lastGood ? [target, lastGood] : [target]));
  const earlier = history.flatMap((version) => version.deployments.map(({ target }) => target));
  return [...present, ...earlier].map(({ replicaConfig }) => replicaConfig.args);
}

async function syncFile(path: string): Promise<void> {
  const file = await open(path, "r+");
  await file.datasync().finally(() => file.close());
}
