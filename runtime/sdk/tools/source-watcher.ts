import { existsSync, type FSWatcher, watch, type WatchEventType } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { ignore } from "../../base/deferred";
import { messageOf } from "../../base/thrown";
import { WatchedGlobs } from "./watched-globs";

/** An editor's save is often several writes and a rename, so changes are reported only after this long without one. */
const QUIET_MS = 50;
const WATCHED_FILE = /\.([cm]?[jt]sx?|json)$/;

/**
 * Says when files have been saved. It watches their folders, since a save may replace a file with a new file. A folder may
 * go and come back too, as at a change of branch, and its nearest ancestor is watched meanwhile.
 */
export class SourceWatcher {
  /** While this is set, any source file in the watched folders counts, because a new file may mend a broken import. */
  isEager = false;

  readonly #files = new Set<string>();
  readonly #globs = new Map<string, WatchedGlobs>();
  readonly #folders = new Map<string, FSWatcher>();
  /** The folders that `warn` has been told of. They are tried again at each save. */
  readonly #unwatchable = new Set<string>();
  readonly #changed = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  #handling = Promise.resolve();
  /** Whether a file or folder has come or gone since the globs were last matched. */
  #mayMatchMore = false;
  #isClosed = false;

  /** `onSave` is never run twice at once, and must report its own failures. `warn` is told of a folder that cannot be watched. */
  constructor(
    private readonly onSave: (files: ReadonlySet<string>) => Promise<void>,
    private readonly warn: (message: string) => void,
  ) {}

  add(files: Iterable<string>): void {
    for (const file of files) {
      this.#files.add(file);
      this.#watch(dirname(file));
    }
  }

  /** Watches what the globs of a `files` option match, now or later. A new match counts as saved. */
  async addGlobs(root: string, globs: readonly string[] | undefined): Promise<void> {
    if (!globs || this.#globs.has(JSON.stringify(globs))) return;
    const watched = new WatchedGlobs(root, globs);
    this.#globs.set(JSON.stringify(globs), watched);
    await this.#addMatches(watched);
  }

  /** Every file that these globs have matched since they were added, including any that have been removed. */
  matchesOf(globs: readonly string[] | undefined): string[] {
    return [...(this.#globs.get(JSON.stringify(globs ?? []))?.files ?? [])];
  }

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    for (const folder of this.#folders.keys()) this.#unwatch(folder);
  }

  /** Gives the files that are new. */
  async #addMatches(watched: WatchedGlobs): Promise<string[]> {
    const { added, folders } = await watched.match();
    const unwatched = folders.filter((folder) => !this.#folders.has(folder));
    for (const folder of unwatched) this.#watch(folder);
    this.add(added);
    // A file may have come into a folder after the search, and before the folder was watched.
    const isWatchingMore = unwatched.some((folder) => this.#folders.has(folder));
    return isWatchingMore ? [...added, ...(await this.#addMatches(watched))] : added;
  }

  #watch(folder: string): void {
    if (this.#isClosed || this.#folders.has(folder)) return;
    try {
      const watcher = watch(folder, (event, name) => {
        if (name) this.#onChange(join(folder, name), event);
        // This is how the removal of the watched folder itself is reported.
        if (name === basename(folder)) this.#onChange(folder, event);
      });
      watcher.on("error", (error) => this.#onWatchFailed(folder, error));
      this.#folders.set(folder, watcher);
      this.#unwatchable.delete(folder);
    } catch (error) {
      this.#onWatchFailed(folder, error);
    }
  }

  #onWatchFailed(folder: string, error: unknown): void {
    this.#unwatch(folder);
    if (!existsSync(folder) && folder !== dirname(folder)) return this.#watch(dirname(folder));
    if (this.#unwatchable.has(folder)) return;
    this.#unwatchable.add(folder);
    const advice = "Check the folder's permissions and the system's limit on watched files, or deploy by hand.";
    this.warn(`Saves in ${folder} may go unnoticed, since it cannot be watched: ${messageOf(error)}. ${advice}`);
  }

  #unwatch(folder: string): void {
    this.#folders.get(folder)?.close();
    this.#folders.delete(folder);
  }

  /** A "rename" of a folder is its coming or going, which changes all of the files in it. */
  #onChange(path: string, event: WatchEventType): void {
    const isInside = (other: string): boolean =>
      event === "rename" ? (other + sep).startsWith(path + sep) : other === path;
    const files = [...this.#files].filter(isInside);
    if (this.isEager && WATCHED_FILE.test(path)) files.push(path);
    const mayMatchMore = event === "rename" && this.#globs.size > 0;
    if (files.length === 0 && !mayMatchMore) return;
    // A watch stays with the folder that was there when it began. `#handle` watches whatever is there by then.
    for (const folder of this.#folders.keys()) if (isInside(folder)) this.#unwatch(folder);
    for (const file of files) this.#changed.add(file);
    // Files that come and go all the time, and may match nothing, must not put off a save for ever.
    const isScheduled = this.#mayMatchMore;
    this.#mayMatchMore ||= mayMatchMore;
    if (files.length === 0 && isScheduled) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#handling = this.#handling.then(() => this.#handle()).catch(ignore);
    }, QUIET_MS);
  }

  async #handle(): Promise<void> {
    const files = new Set(this.#changed);
    this.#changed.clear();
    this.add([...this.#files]);
    const toMatch = this.#mayMatchMore ? [...this.#globs.values()] : [];
    this.#mayMatchMore = false;
    for (const watched of toMatch) {
      for (const file of await this.#addMatches(watched)) files.add(file);
    }
    if (files.size > 0 && !this.#isClosed) await this.onSave(files);
  }
}
