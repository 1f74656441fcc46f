import { existsSync } from "node:fs";
import type { Adapter } from "lowdb";
import { messageOf } from "../../base/thrown";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import { renameWithRetries, writeFileAtomic, writeFileAtomicSync } from "../../storage/atomic-file";
import { migrate, readVersioned, type VersionedFile } from "../../storage/migrate";
import { withPlaceholders, withValues } from "./placeholder-values";
import { type State, STATE_FORMAT, unknownCollections } from "./records";

/**
 * A lowdb adapter whose writes are on disk when they resolve. Each write goes to the state file first and then to a
 * second copy, which takes over if the state file is lost or damaged. No file that cannot be read is ever overwritten
 * by a read: it is set aside, or the read fails and leaves it as it is.
 */
export class SyncedAdapter implements Adapter<State> {
  readonly #lastGoodPath: string;
  #wasRefused = false;

  /** `warn` is told what the user should know about the file, such as that it had to be recovered. */
  constructor(
    readonly path: string,
    private readonly warn: (message: string) => void,
    private readonly format = STATE_FORMAT,
  ) {
    this.#lastGoodPath = `${path}.last-good`;
  }

  /** Gives the state in the latest format, or `null` if the workspace has none yet. */
  async read(): Promise<State | null> {
    if (!existsSync(this.path) && !existsSync(this.#lastGoodPath)) return null;
    const state = await this.#load();
    for (const name of unknownCollections(state)) {
      this.warn(`${this.path} holds "${name}", which this Troupe does not know. It is kept as it is, but not used.`);
    }
    return withValues(state, this.warn);
  }

  async write(state: State): Promise<void> {
    const text = JSON.stringify(withPlaceholders(state), undefined, 1);
    // Room may have been freed for a write that follows a refusal, and another program would take it during a pause.
    const writeFile: (path: string, text: string) => void | Promise<void> = this.#wasRefused
      ? writeFileAtomicSync
      : writeFileAtomic;
    this.#wasRefused = true;
    await writeFile(this.path, text);
    this.#wasRefused = false;
    try {
      await writeFile(this.#lastGoodPath, text);
    } catch (error) {
      // The change has taken effect, so this must not be reported as its refusal.
      console.error(`Could not write ${this.#lastGoodPath}:`, error);
    }
  }

  async #load(): Promise<State> {
    let file: VersionedFile;
    try {
      file = readVersioned(this.path, this.format);
    } catch (error) {
      if (hasCode(error, "STATE_TOO_NEW")) throw error;
      return this.#recover(messageOf(error));
    }
    // A migration that fails is no sign of damage, so it stays outside the `try`.
    const state = await migrate(this.path, file, this.format);
    if (state.formatVersion !== file.version) await this.write(state);
    return state;
  }

  async #recover(problem: string): Promise<State> {
    let lastGood: VersionedFile;
    try {
      lastGood = readVersioned(this.#lastGoodPath, this.format);
    } catch {
      throw troupeError(
        "STATE_DAMAGED",
        `${this.path} cannot be read (${problem}), and there is no good copy. It was left as it is: mend it, or move it and ${this.#lastGoodPath} away to start empty.`,
      );
    }
    const state = await migrate(this.path, lastGood, this.format);
    const setAside = existsSync(this.path) ? `${this.path}.damaged-${Date.now()}` : undefined;
    if (setAside) await renameWithRetries(this.path, setAside);
    await this.write(state);
    const fate = setAside ? `was damaged and is kept as ${setAside}` : "was missing";
    this.warn(`${this.path} ${fate}. Its last good copy has taken over.`);
    return state;
  }
}
