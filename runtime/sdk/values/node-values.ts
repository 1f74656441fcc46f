import { existsSync, mkdirSync, readlinkSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { ignore } from "../../base/deferred";
import { isRunning } from "../../base/is-running";
import { codeOf } from "../../base/thrown";
import { diskFull } from "../../contracts/errors/errors";
import { type KeptBy, type SharedRef, valueGone } from "../../contracts/values/shared-ref";
import { readChunk, valueIdsIn, valuePath, writeChunks } from "../../storage/value-file";
import type { ProcessControl } from "../instance-control";

const POLL_MS = 25;

/**
 * The files of shared values on a node of a cluster, which may share no disk with the runtime. They cross on the control
 * connection. The workers of an allocation share the folder: one fetches a value, and the others wait for its file.
 */
export class NodeValues {
  /** By who keeps the value, and by the id. */
  readonly #fetching = new Map<string, Promise<void>>();

  constructor(
    private readonly folder: string,
    private readonly control: ProcessControl,
  ) {}

  /** Where this process writes a value that the runtime or the node does not have in full yet. */
  partialPath(id: string): string {
    return `${valuePath(this.folder, id)}.${process.pid}`;
  }

  async upload(id: string): Promise<void> {
    const path = this.partialPath(id);
    for (let offset = 0; ;) {
      const chunk = readChunk(path, offset);
      if (chunk.length === 0) break;
      await this.control.request("values.write", { id, offset, chunk: chunk.toString("base64") });
      offset += chunk.length;
    }
    renameSync(path, valuePath(this.folder, id));
  }

  /** Gives nothing if the node has the value already. */
  fetch(ref: SharedRef, keptBy: KeptBy): Promise<void> | undefined {
    if (existsSync(valuePath(this.folder, ref.id))) return undefined;
    const key = `${keptBy} ${ref.id}`;
    const fetching = this.#fetching.get(key) ?? this.#fetchOnce(ref, keptBy).finally(() => this.#fetching.delete(key));
    this.#fetching.set(key, fetching);
    // A call that has failed for another of its values no longer waits for this one.
    fetching.catch(ignore);
    return fetching;
  }

  /** Removes the node's files of the values that are gone. */
  async removeGone(): Promise<void> {
    const gone = await this.control.request("values.gone", { ids: valueIdsIn(this.folder) }, { background: true });
    for (const id of gone) rmSync(valuePath(this.folder, id), { force: true });
  }

  async #fetchOnce(ref: SharedRef, keptBy: KeptBy): Promise<void> {
    // The workers that had read the node's other values may have ended before those were released.
    await this.removeGone();
    const path = valuePath(this.folder, ref.id);
    const claim = `${path}.claim`;
    while (!this.#tryClaim(claim)) await sleep(POLL_MS);
    try {
      if (!existsSync(path)) await this.#download(ref, keptBy);
    } finally {
      rmSync(this.partialPath(ref.id), { force: true });
      rmSync(claim, { force: true });
    }
  }

  /**
   * A claim is a symbolic link, which appears together with its content: the id of the process that fetches. If two
   * workers take over a dead worker's claim at once, both fetch the value, which does no harm.
   */
  #tryClaim(claim: string): boolean {
    try {
      mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      symlinkSync(String(process.pid), claim);
      return true;
    } catch (error) {
      if (codeOf(error) !== "EEXIST") throw diskFull(error) ?? error;
      if (isAbandoned(claim)) rmSync(claim, { force: true });
      return false;
    }
  }

  async #download({ id, bytes }: SharedRef, keptBy: KeptBy): Promise<void> {
    const path = this.partialPath(id);
    for (let offset = 0; offset < bytes;) {
      const chunk = await this.control.request("values.read", { id, offset, keptBy });
      if (chunk === "") throw valueGone();
      offset = writeChunks(path, offset, [Buffer.from(chunk, "base64")]);
    }
    renameSync(path, valuePath(this.folder, id));
  }
}

function isAbandoned(claim: string): boolean {
  try {
    return !isRunning(Number(readlinkSync(claim)));
  } catch {
    // The claim has just been given up.
    return false;
  }
}
