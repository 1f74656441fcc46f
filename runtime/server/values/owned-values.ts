import { existsSync, statSync } from "node:fs";
import { uptime } from "node:os";
import type { Timer } from "../../base/clock";
import { ignore } from "../../base/deferred";
import { isRunning } from "../../base/is-running";
import type { Params } from "../../contracts/control";
import { ownerPidOf, valueGone } from "../../contracts/values/shared-ref";
import type { SharedValuesInfo } from "../../contracts/values/status";
import { valueIdsIn, valuePath, writeChunks } from "../../storage/value-file";
import type { Session } from "../control/session";
import type { Services } from "../services";
import { removeValueFile } from "./remove-value";

const STRAY_CHECK_MS = 1000;

interface OwnedValue {
  readonly bytes: number;
  readonly owner: string;
  /** Absent for a stray value. */
  readonly session: Session | undefined;
  readonly disown: () => void;
}

/**
 * Removes each shared value's file when the value is released or its owner has ended.
 *
 * An owner is known by its connection. A program may outlive a runtime, so the next runtime finds files that no connection
 * owns. Such a stray value lasts for as long as the process that its id names.
 */
export class OwnedValues {
  readonly #values = new Map<string, OwnedValue>();
  readonly #folder: string;
  #strayCheck: Timer | undefined;

  constructor(private readonly services: Services) {
    this.#folder = services.workspace.valuesFolder();
  }

  add({ id, bytes, instance }: Params<"values.add">, session: Session): void {
    const disown = session.own(() => {
      if (!this.services.stopping.aborted) this.release(id);
    });
    this.#values.get(id)?.disown();
    this.#values.set(id, { bytes, owner: instance ?? this.#nameOf(session), session, disown });
    this.services.changes.notify();
  }

  /** Stores a chunk of a value that a worker on a cluster puts. */
  write({ id, offset, chunk }: Params<"values.write">, session: Session): void {
    if (this.#values.get(id)?.session !== session) throw valueGone();
    writeChunks(valuePath(this.#folder, id), offset, [Buffer.from(chunk, "base64")]);
  }

  has(id: string): boolean {
    return this.#values.has(id);
  }

  release(id: string): void {
    this.#values.get(id)?.disown();
    this.#values.delete(id);
    this.services.changes.notify();
    removeValueFile(this.#folder, id);
  }

  /** Takes charge of the files that no connection owns, and removes those whose process has ended. */
  adoptStrays(): void {
    const bootedAtMs = Date.now() - uptime() * 1000;
    for (const id of valueIdsIn(this.#folder)) {
      const stats = this.#values.has(id) ? undefined : statSync(valuePath(this.#folder, id), { throwIfNoEntry: false });
      if (!stats) continue;
      // After a reboot, the process with the owner's id is a stranger.
      if (stats.mtimeMs < bootedAtMs) this.release(id);
      else this.#values.set(id, { bytes: stats.size, owner: "program", session: undefined, disown: ignore });
    }
    this.#checkStrays();
  }

  /** Workers end with the runtime. */
  close(): void {
    this.#strayCheck?.cancel();
    for (const [id, { session }] of this.#values) if (session?.role === "worker") this.release(id);
  }

  status(): SharedValuesInfo[] {
    const byOwner = new Map<string, SharedValuesInfo>();
    for (const [id, { owner, bytes }] of this.#values) {
      const pid = ownerPidOf(id) || null;
      const key = `${pid} ${owner}`;
      const known = byOwner.get(key) ?? { count: 0, bytes: 0 };
      byOwner.set(key, { owner, pid, count: known.count + 1, bytes: known.bytes + bytes });
    }
    return [...byOwner.values()];
  }

  #checkStrays(): void {
    this.#strayCheck?.cancel();
    const strays = [...this.#values].flatMap(([id, { session }]) => (session ? [] : id));
    for (const id of strays) {
      if (!isRunning(ownerPidOf(id)) || !existsSync(valuePath(this.#folder, id))) this.release(id);
    }
    if (strays.length > 0) this.#strayCheck = this.services.clock.after(STRAY_CHECK_MS, () => this.#checkStrays());
  }

  #nameOf({ role = "program", pid }: Session): string {
    const hosted = this.services.supervisor.living().find(({ worker }) => worker?.pid === pid);
    return hosted?.spec.title ?? hosted?.spec.subject ?? role;
  }
}
