import { existsSync } from "node:fs";
import { ignore } from "../../base/deferred";
import { refsOfDecoded, type SharedRef, valueGone } from "../../contracts/values/shared-ref";
import type { ReviveHandle } from "../../contracts/values/value-reader";
import { isSupervised } from "../../rpc/process-role";
import { outsideRuns } from "../../rpc/run";
import { readValueFile, valuePath } from "../../storage/value-file";

const CHECK_MS = 1000;
/** A worker that has dropped this much collects its garbage. An idle process might not do so for a long time. */
const COLLECT_BYTES = 16 * 1024 ** 2;
const MAX_HELD_BYTES = 256 * 1024 ** 2;

interface Copy {
  readonly value: unknown;
  readonly residentBytes: number;
  /** The latest use that has read the copy. It may be the user's arguments, which must not be kept alive. */
  readonly use: WeakRef<object>;
}

/** A copy that is no longer held. It serves again for as long as the user's code or a queued call keeps it alive. */
interface LooseCopy {
  readonly value: WeakRef<object>;
  readonly residentBytes: number;
}

/**
 * The one decoded copy that a process has of each shared value. It holds the most recently read copies up to a limit in
 * bytes, and always all those of the latest use. Any other value is decoded again when it is next needed.
 *
 * Nobody knows which processes have read a value, so none is told of a release. Instead, a process that has copies looks
 * every second whether their files are still there.
 */
export class DecodedValues {
  /** The least recently read comes first. */
  readonly #held = new Map<string, Copy>();
  readonly #loose = new Map<string, LooseCopy>();
  #heldBytes = 0;
  #droppedBytes = 0;
  #isCheckDue = false;

  /** `folder` holds the values that have not been released. `refresh` brings it up to date, if it is only a copy. */
  constructor(
    private readonly folder: string,
    private readonly refresh: (() => Promise<void>) | undefined,
    private readonly maxHeldBytes = MAX_HELD_BYTES,
  ) {}

  /** How much of this process's memory is due to the copies that are held. */
  get residentBytes(): number {
    return this.#heldBytes;
  }

  has(id: string): boolean {
    return (this.#held.has(id) || this.#loose.has(id)) && existsSync(valuePath(this.folder, id));
  }

  /** Throws unless the value is in `source`, even if there is a copy. */
  read(ref: SharedRef, source: string, use: object, revive: ReviveHandle): unknown {
    const path = valuePath(source, ref.id);
    if (!existsSync(path)) throw valueGone();
    const known = this.#take(ref.id);
    const { value, residentBytes } = known ?? decode(ref, path, revive);
    this.#held.set(ref.id, { value, residentBytes, use: new WeakRef(use) });
    this.#heldBytes += residentBytes;
    const loosenedBytes = this.#loosenOldest(use);
    // Copies that merely take turns at being held add nothing to the memory, and are not worth a collection.
    if (!known && loosenedBytes > 0) {
      this.#droppedBytes += loosenedBytes;
      outsideRuns(() => setImmediate(() => void this.#collectIfDue()));
    }
    this.#watch();
    return value;
  }

  drop(id: string): void {
    this.#droppedBytes += this.#take(id)?.residentBytes ?? 0;
  }

  clear(): void {
    this.#held.clear();
    this.#loose.clear();
    this.#heldBytes = 0;
  }

  /** Forgets a copy, and gives it if it is still in memory. */
  #take(id: string): Omit<Copy, "use"> | undefined {
    const held = this.#held.get(id);
    if (held) {
      this.#held.delete(id);
      this.#heldBytes -= held.residentBytes;
      return held;
    }
    const loose = this.#loose.get(id);
    this.#loose.delete(id);
    const value = loose?.value.deref();
    return loose && value && { value, residentBytes: loose.residentBytes };
  }

  /** Gives the number of bytes that are no longer held. */
  #loosenOldest(latestUse: object): number {
    const bytesBefore = this.#heldBytes;
    for (const [id, { value, residentBytes, use }] of this.#held) {
      if (this.#heldBytes <= this.maxHeldBytes || use.deref() === latestUse) break;
      this.#take(id);
      if (isObject(value)) this.#loose.set(id, { value: new WeakRef(value), residentBytes });
    }
    return bytesBefore - this.#heldBytes;
  }

  #watch(): void {
    if (this.#isCheckDue) return;
    this.#isCheckDue = true;
    outsideRuns(() => setTimeout(() => void this.#check(), CHECK_MS).unref());
  }

  async #check(): Promise<void> {
    await this.refresh?.().catch(ignore);
    for (const id of [...this.#held.keys(), ...this.#loose.keys()]) if (!this.has(id)) this.drop(id);
    this.#isCheckDue = false;
    if (this.#held.size + this.#loose.size > 0) this.#watch();
    await this.#collectIfDue();
  }

  async #collectIfDue(): Promise<void> {
    if (this.#droppedBytes < COLLECT_BYTES || !isSupervised()) return;
    this.#droppedBytes = 0;
    await collectGarbage();
  }
}

function decode(ref: SharedRef, path: string, revive: ReviveHandle): Omit<Copy, "use"> {
  const bytesBefore = process.memoryUsage.rss();
  const value = readValueFile(path, revive);
  if (isObject(value)) refsOfDecoded.set(value, ref);
  return { value, residentBytes: Math.max(ref.bytes, process.memoryUsage.rss() - bytesBefore) };
}

function isObject(value: unknown): value is object {
  return typeof value === "object" && value !== null;
}

/** Node offers the collector only to a context that is made while the flag is set. */
async function collectGarbage(): Promise<void> {
  const [v8, vm] = await Promise.all([import("node:v8"), import("node:vm")]);
  if (globalThis.gc) return globalThis.gc();
  v8.setFlagsFromString("--expose-gc");
  const collect = vm.runInNewContext("gc") as () => void;
  v8.setFlagsFromString("--no-expose-gc");
  collect();
}
