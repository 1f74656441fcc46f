import { existsSync, readFileSync } from "node:fs";
import type { Adapter } from "lowdb";
import { messageOf } from "../../base/thrown";
import { hasCode, troupeError } from "../../contracts/errors/errors";
import { renameWithRetries, writeFileAtomic } from "../../storage/atomic-file";
import { FORMAT_VERSION, type State, stateSchema } from "./records";

/** A lowdb adapter whose writes are on disk when they resolve, and which keeps a second copy against damage. */
export class SyncedAdapter implements Adapter<State> {
  readonly #copy: string;

  /** `warn` hears of a recovery that the user should know about. */
  constructor(
    private readonly path: string,
    private readonly warn: (message: string) => void,
  ) {
    this.#copy = `${path}.last-good`;
  }

  async read(): Promise<State | null> {
    if (!existsSync(this.path) && !existsSync(this.#copy)) return null;
    try {
      return readState(this.path);
    } catch (error) {
      if (hasCode(error, "STATE_TOO_NEW")) throw error;
      return this.#recover(messageOf(error));
    }
  }

  async write(state: State): Promise<void> {
    const text = JSON.stringify(state, undefined, 1);
    await writeFileAtomic(this.path, text);
    // The change has taken effect, so a failure from here on must not be reported as its refusal.
    await writeFileAtomic(this.#copy, text).catch((error: unknown) =>
      console.error(`Could not write ${this.#copy}:`, error),
    );
  }

  async #recover(problem: string): Promise<State> {
    let state: State;
    try {
      state = readState(this.#copy);
    } catch {
      throw troupeError(
        "STATE_DAMAGED",
        `${this.path} cannot be read (${problem}), and there is no good copy. It was left as it is: mend it, or move it and ${this.#copy} away to start empty.`,
      );
    }
    const setAside = existsSync(this.path) ? `${this.path}.damaged-${Date.now()}` : undefined;
    if (setAside) await renameWithRetries(this.path, setAside);
    await this.write(state);
    const fate = setAside ? `was damaged and is kept as ${setAside}` : "was missing";
    this.warn(`${this.path} ${fate}. Its last good copy has taken over.`);
    return state;
  }
}

function readState(path: string): State {
  const content: unknown = JSON.parse(readFileSync(path, "utf8").replace(/^\uFEFF/, ""));
  const version = (content as { formatVersion?: unknown } | null)?.formatVersion;
  if (typeof version === "number" && version > FORMAT_VERSION) {
    throw troupeError(
      "STATE_TOO_NEW",
      `${path} has format ${version}, and this Troupe reads up to ${FORMAT_VERSION}. It was left as it is; update Troupe.`,
    );
  }
  const result = stateSchema.safeParse(content);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw new Error(`${issue?.path.join(".") ?? ""}: ${issue?.message ?? ""}`);
}
