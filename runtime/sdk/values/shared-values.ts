import { createHash } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { ignore } from "../../base/deferred";
import { randomId } from "../../base/ids";
import { isRunning } from "../../base/is-running";
import { clientClosed, hasCode } from "../../contracts/errors/errors";
import {
  type KeptBy,
  ownerPidOf,
  type SharedRef,
  type UnsettledCall,
  valueGone,
} from "../../contracts/values/shared-ref";
import type { ReviveHandle } from "../../contracts/values/value-reader";
import { clusterRelay } from "../../rpc/process-role";
import { currentLifetime, outsideRuns } from "../../rpc/run";
import { readChunk, valuePath, writeValueFile } from "../../storage/value-file";
import type { Workspace } from "../../storage/workspace";
import { IF_CONNECTED } from "../control/control";
import type { InstanceControl } from "../instance-control";
import { DecodedValues } from "./decoded-values";
import { NodeValues } from "./node-values";
import { SharedValue } from "./shared-value";

/** The calls of this process that still need a value, and whether it is to go after them. */
interface Hold {
  calls: number;
  isReleased: boolean;
}

/**
 * A client's shared values: those that it has put, and those that it has been passed.
 *
 * A value exists for as long as its file in the state folder does. The owner writes that file and callees read it, so
 * the value never passes through the runtime, except on its way to or from a cluster. The runtime removes the file when
 * the owner's connection ends. The owner removes it too, since the runtime may have ended first.
 */
export class SharedValues {
  readonly decoded: DecodedValues;
  /** Set in a worker on a cluster, whose state folder is a scratch folder of its node. */
  readonly #node: NodeValues | undefined;
  /** For each value that this client has put, the function that frees its instance of the duty to release it. */
  readonly #owned = new Map<string, () => void>();
  readonly #holds = new Map<string, Hold>();
  #isClosed = false;

  constructor(
    private readonly workspace: Workspace,
    private readonly control: InstanceControl,
    private readonly revive: ReviveHandle,
  ) {
    const node = clusterRelay() === undefined ? undefined : new NodeValues(workspace.valuesFolder(), control.ofProcess);
    this.#node = node;
    this.decoded = new DecodedValues(workspace.valuesFolder(), node && (() => node.removeGone()));
  }

  async put<T>(value: unknown): Promise<SharedValue<T>> {
    if (this.#isClosed) throw clientClosed();
    const lifetime = currentLifetime();
    const id = `${this.#node ? 0 : process.pid}-${randomId(16)}`;
    const path = this.#node?.partialPath(id) ?? this.#pathOf(id);
    const bytes = writeValueFile(path, value);
    const shared = this.handle<T>({ kind: "value", id, bytes });
    if (this.#owned.size === 0) process.on("exit", this.close);
    this.#owned.set(id, () => lifetime?.disown(shared));
    try {
      await this.control.request("values.add", { id, bytes, instance: lifetime?.label });
      await this.#node?.upload(id);
    } catch (error) {
      rmSync(path, { force: true });
      this.#remove(id).catch(ignore);
      throw error;
    }
    lifetime?.own(shared, () => void shared.release().catch(ignore));
    return shared;
  }

  handle<T>(ref: SharedRef): SharedValue<T> {
    return new SharedValue(ref, {
      holdFor: (call) => this.#holdFor(ref.id, call),
      fetch: (keptBy) => (this.decoded.has(ref.id) ? undefined : this.#node?.fetch(ref, keptBy)),
      read: (keptBy, use, revive = this.revive) => this.#read(ref, keptBy, use, revive as ReviveHandle),
      digest: () => this.#digest(ref),
      release: () => this.#release(ref.id),
      throwIfGone: () => this.#throwIfGone(ref.id),
    });
  }

  /** Ends the values that this client owns. */
  readonly close = (): void => {
    this.#isClosed = true;
    for (const id of this.#owned.keys()) this.#removeHere(id);
    this.decoded.clear();
  };

  #read(ref: SharedRef, keptBy: KeptBy, use: object, revive: ReviveHandle): unknown {
    // A node has one folder for the values that owners keep and those that the runtime keeps.
    return this.decoded.read(ref, this.workspace.valuesFolder(this.#node ? "owner" : keptBy), use, revive);
  }

  async #digest(ref: SharedRef): Promise<string> {
    await this.#node?.fetch(ref, "owner");
    const hash = createHash("sha256");
    for (let offset = 0; offset < ref.bytes;) {
      const chunk = readChunk(this.#pathOf(ref.id), offset);
      if (chunk.length === 0) throw valueGone();
      hash.update(chunk);
      offset += chunk.length;
    }
    return hash.digest("base64");
  }

  #throwIfGone(id: string): void {
    if (this.#holds.get(id)?.isReleased) throw valueGone("this process has released it");
    // A callee on a cluster learns of a release a moment late, so the caller looks for the file if it can.
    if (this.#node || existsSync(this.#pathOf(id))) return;
    const pid = ownerPidOf(id);
    if (pid !== 0 && !isRunning(pid)) throw valueGone(`its owner, process ${pid}, has ended`);
    throw valueGone();
  }

  #holdFor(id: string, call: UnsettledCall): void {
    this.#throwIfGone(id);
    const hold = this.#holds.get(id) ?? { calls: 0, isReleased: false };
    this.#holds.set(id, hold);
    hold.calls++;
    call.whenSettled(() => {
      hold.calls--;
      if (hold.calls > 0) return;
      if (hold.isReleased) this.#remove(id).catch(ignore);
      else this.#holds.delete(id);
    });
  }

  /** This does not wait for the calls that hold the value, which may themselves be waiting for the releaser. */
  async #release(id: string): Promise<void> {
    const hold = this.#holds.get(id) ?? { calls: 0, isReleased: false };
    hold.isReleased = true;
    this.#holds.set(id, hold);
    if (hold.calls === 0) await this.#remove(id);
  }

  /** The runtime goes first, so that it can keep the value for a job or an actor that was asked for just before. */
  async #remove(id: string): Promise<void> {
    try {
      await outsideRuns(() => this.control.attach());
      await this.control.ofProcess.request("values.release", { id }, IF_CONNECTED);
    } catch (error) {
      // Without a runtime, the file is all that there is of a value.
      if (!hasCode(error, "RUNTIME_STOPPED", "RUNTIME_UNAVAILABLE", "CLOSED")) throw error;
    } finally {
      this.#removeHere(id);
    }
  }

  #removeHere(id: string): void {
    rmSync(this.#pathOf(id), { force: true });
    this.decoded.drop(id);
    this.#holds.delete(id);
    this.#owned.get(id)?.();
    this.#owned.delete(id);
    if (this.#owned.size === 0) process.off("exit", this.close);
  }

  #pathOf(id: string): string {
    return valuePath(this.workspace.valuesFolder(), id);
  }
}
