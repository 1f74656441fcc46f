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

interface Decoded {
  readonly value: unknown;
  readonly residentBytes: number;
}

/**
 * The one decoded copy that a process has of each shared value. Nobody knows which processes have read a value, so none
 * is told of a release. Instead, a process that has copies looks every second whether their files are still there.
 */
export class DecodedValues {
  readonly #values = new Map<string, Decoded>();
  #isCheckDue = false;
  #droppedBytes = 0;

  /** `folder` holds the values that have not been released. `refresh` brings it up to date, if it is only a copy. */
  constructor(
    private readonly folder: string,
    private readonly refresh: (() => Promise<void>) | undefined,
  ) {}

  /** How much of this process's memory is due to the copies. */
  get residentBytes(): number {
    return [...this.#values.values()].reduce((sum, { residentBytes }) => sum + residentBytes, 0);
  }

  has(id: string): boolean {
    return this.#values.has(id) && existsSync(valuePath(this.folder, id));
  }

  /** Throws unless the value is in `source`, even if there is a copy. */
  read(ref: SharedRef, source: string, revive: ReviveHandle): unknown {
    const path = valuePath(source, ref.id);
    const known = this.#values.get(ref.id);
    if (known && !existsSync(path)) throw valueGone();
    if (known) return known.value;

    const bytesBefore = process.memoryUsage.rss();
    const value = readValueFile(path, revive);
    this.#values.set(ref.id, { value, residentBytes: Math.max(ref.bytes, process.memoryUsage.rss() - bytesBefore) });
    if (typeof value === "object" && value !== null) refsOfDecoded.set(value, ref);
    this.#watch();
    return value;
  }

  #watch(): void {
    if (this.#isCheckDue) return;
    this.#isCheckDue = true;
    outsideRuns(() => setTimeout(() => void this.#check(), CHECK_MS).unref());
  }

  drop(id: string): void {
    this.#droppedBytes += this.#values.get(id)?.residentBytes ?? 0;
    this.#values.delete(id);
  }

  clear(): void {
    this.#values.clear();
  }

  async #check(): Promise<void> {
    await this.refresh?.().catch(ignore);
    for (const id of this.#values.keys()) if (!this.has(id)) this.drop(id);
    this.#isCheckDue = false;
    if (this.#values.size > 0) this.#watch();
    if (this.#droppedBytes < COLLECT_BYTES || !isSupervised()) return;
    this.#droppedBytes = 0;
    await collectGarbage();
  }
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
