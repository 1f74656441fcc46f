import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf } from "../base/thrown";
import { findEsbuildBinary, SHIPPED_BINARY } from "../code/esbuild";
import type { Impairment } from "../contracts/condition";
import { troupeError } from "../contracts/errors/errors";
import { freeBytes } from "../storage/disk-space";
import { keepFile, type KeptFile } from "./kept-file";

const PROGRAMS = ["worker.js", "job.js", "node-agent.js", "pipeline-engine.js"];

interface InstalledFile {
  /** Relative to dist/. */
  readonly name: string;
  readonly path: string;
  readonly kept: KeptFile;
}

/**
 * The files of Troupe's own that the runtime needs as it goes on: the programs that it starts, the libraries that are
 * loaded late, and esbuild's binary.
 *
 * A runtime outlives its install. The editor deletes an extension's old folder at every update, `npm ci` deletes the
 * package, and an upgrade puts files of another version in its place. So the runtime keeps their content. When any
 * of them is gone or differs, it writes them all to the state folder and works from there, and nothing has to restart.
 * They are not simply held open, since a file may be overwritten in place, and NFS cannot delete a folder with open files.
 */
export class Install {
  #files: readonly InstalledFile[] = [];
  /** By path, what the latest comparison with the kept content found. */
  readonly #compared = new Map<string, { readonly stamp: string; readonly isSame: boolean }>();

  /** Removes any copy that an earlier runtime has left at `copyFolder`. */
  constructor(
    private readonly original: string,
    private readonly copyFolder: string,
    private readonly log: (message: string) => void,
  ) {
    this.removeCopy();
  }

  /** Keeps the files as they are now. One that is missing already is left out, and `check` names it if it is needed. */
  async remember(): Promise<void> {
    const reads = this.#paths().map(async ([name, path]) => {
      const stamp = stampOf(path) ?? "";
      const kept = await keepFile(path);
      this.#compared.set(path, { stamp, isSame: true });
      return { name, path, kept };
    });
    const results = await Promise.allSettled(reads);
    this.#files = results.flatMap((result) => (result.status === "fulfilled" ? result.value : []));
  }

  /** A folder that holds the files as they were at the start. Throws if they are gone and no copy can be written. */
  folder(): string {
    if (this.#files.every(({ path, kept }) => this.#holds(path, kept))) return this.original;
    const hasCopy = this.#files.every(({ name, kept }) => this.#holds(join(this.copyFolder, name), kept));
    if (!hasCopy) this.#writeCopy();
    return this.copyFolder;
  }

  /** Makes the copy if it is needed, and says what keeps the runtime from starting new work. */
  check(): Impairment | undefined {
    try {
      const folder = this.folder();
      findEsbuildBinary(folder);
      const missing = PROGRAMS.map((name) => join(folder, name)).find((path) => stampOf(path) === undefined);
      if (!missing) return undefined;
      return { kind: "FAILING", message: `it lacks ${missing}. Install Troupe again, and run "troupe stop".` };
    } catch (error) {
      return { kind: "FAILING", message: `it cannot start new work. ${messageOf(error)}` };
    }
  }

  removeCopy(): void {
    for (const folder of [this.copyFolder, this.#draftFolder]) rmSync(folder, { recursive: true, force: true });
  }

  get #draftFolder(): string {
    return `${this.copyFolder}.draft`;
  }

  #paths(): [name: string, path: string][] {
    const inDist = (name: string): [string, string] => [name, join(this.original, name)];
    const paths = PROGRAMS.map(inDist);
    try {
      paths.push(...readdirSync(join(this.original, "vendor")).map((name) => inDist(join("vendor", name))));
      paths.push([SHIPPED_BINARY, findEsbuildBinary(this.original)]);
    } catch {
      // A runtime with a broken install still serves what it can.
    }
    return paths;
  }

  /** A file is read only when it has been touched, and still counts if the same version has been installed again. */
  #holds(path: string, kept: KeptFile): boolean {
    const stamp = stampOf(path);
    if (stamp === undefined) return false;
    const compared = this.#compared.get(path);
    if (compared?.stamp === stamp) return compared.isSame;
    try {
      const isSame = readFileSync(path).equals(kept.read());
      this.#compared.set(path, { stamp, isSame });
      return isSame;
    } catch {
      return false;
    }
  }

  /** Running workers look for the copy by themselves, so it appears whole or not at all. */
  #writeCopy(): void {
    const draft = this.#draftFolder;
    try {
      this.#requireRoom();
      rmSync(draft, { recursive: true, force: true });
      mkdirSync(draft, { mode: 0o700 });
      // The project's own files may be ES modules.
      writeFileSync(join(draft, "package.json"), '{"type": "commonjs"}');
      for (const { name, kept } of this.#files) {
        mkdirSync(dirname(join(draft, name)), { recursive: true });
        writeFileSync(join(draft, name), kept.read(), { mode: 0o700 });
      }
      rmSync(this.copyFolder, { recursive: true, force: true });
      renameSync(draft, this.copyFolder);
    } catch (cause) {
      rmSync(draft, { recursive: true, force: true });
      const message = `Troupe's files in ${this.original} were removed or replaced, and the runtime cannot write its copy of them: ${messageOf(cause)}. Make room in ${dirname(this.copyFolder)}, or run "troupe stop".`;
      throw troupeError("STORAGE_FAILED", message);
    }
    this.log(
      `Troupe's files in ${this.original} were removed or replaced. Going on from a copy in ${this.copyFolder}.`,
    );
  }

  /** An attempt that is bound to fail would take the last of the room from the journals, every few seconds. */
  #requireRoom(): void {
    const needed = this.#files.reduce((sum, { kept }) => sum + kept.size, 0);
    if (freeBytes(dirname(this.copyFolder)) < needed) {
      throw new Error(`the disk has less than ${Math.ceil(needed / 2 ** 20)} MiB free`);
    }
  }
}

/** Differs whenever the file has been changed or replaced. A file that is not there has none. */
function stampOf(path: string): string | undefined {
  try {
    const { ino, size, ctimeMs } = statSync(path);
    return `${ino} ${size} ${ctimeMs}`;
  } catch {
    return undefined;
  }
}
