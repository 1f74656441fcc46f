import { rmSync, statSync } from "node:fs";
import { messageOf } from "../base/thrown";
import { VERSION } from "../contracts/version";
import { writeFileAtomic } from "../storage/atomic-file";
import { thisHost } from "../storage/lock/host-identity";
import { checkLease } from "../storage/lock/lease";
import type { RuntimeAddress, Workspace } from "../storage/workspace";

/** Keeps `runtime.json` up to date. The file says where this runtime listens, and whether only editors have used it. */
export class AddressFile {
  #address: RuntimeAddress | undefined;
  #writing: Promise<void> = Promise.resolve();
  readonly #folderInode: number;
  #editorOnly: boolean;

  constructor(private readonly workspace: Workspace) {
    this.#folderInode = statSync(workspace.stateFolder).ino;
    // A file that is already there was left by a runtime that crashed. If programs had used that runtime, its successor
    // stays up as well, even if it was an editor that started the successor.
    this.#editorOnly = workspace.readRuntimeAddress()?.editorOnly ?? true;
  }

  get isEditorOnly(): boolean {
    return this.#editorOnly;
  }

  publish(url: string, token: string): Promise<void> {
    this.#address = { pid: process.pid, url, token, version: VERSION, editorOnly: this.#editorOnly };
    return this.#write();
  }

  /** Notes that a program or the command line has used the runtime. From now on it stays up until it is told to stop. */
  async markUsedByProgram(): Promise<void> {
    if (!this.#editorOnly) return;
    this.#editorOnly = false;
    await this.#write();
  }

  /** False if the state folder was deleted or moved: the lock went with it, and nobody can find this runtime. */
  isStateFolderIntact(): boolean {
    const folder = statSync(this.workspace.stateFolder, { throwIfNoEntry: false });
    return folder?.ino === this.#folderInode && checkLease().kind !== "missing";
  }

  /** Writes the file again if it has been deleted or damaged, or if this host has been renamed. */
  async repair(): Promise<void> {
    if (this.workspace.readLocalAddress()?.token !== this.#address?.token) await this.#write();
  }

  async withdraw(): Promise<void> {
    this.#address = undefined;
    await this.#writing;
    // If another runtime has taken over, the file is that runtime's, and this process ends here.
    checkLease();
    rmSync(this.workspace.runtimeFile, { force: true });
  }

  #write(): Promise<void> {
    const write = this.#writing.then(async () => {
      if (!this.#address) return;
      const content = JSON.stringify({ ...this.#address, editorOnly: this.#editorOnly, machine: thisHost() });
      await writeFileAtomic(this.workspace.runtimeFile, content, { sync: false });
    });
    this.#writing = write.catch((error: unknown) => console.error("Could not write runtime.json:", messageOf(error)));
    return write;
  }
}
