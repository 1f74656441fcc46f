import { existsSync, type FSWatcher, watch, type WatchEventType } from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { ignore } from "../../base/deferred";
import { messageOf } from "../../base/thrown";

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
  readonly #folders = new Map<string, FSWatcher>();
  /** The folders that `warn` has been told of. They are tried again at each save. */
  readonly #unwatchable = new Set<string>();
  readonly #changed = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  #handling = Promise.resolve();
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

  close(): void {
    this.#isClosed = true;
    clearTimeout(this.#timer);
    for (const folder of this.#folders.keys()) this.#unwatch(folder);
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
    if (files.length === 0) return;
    // A watch stays with the folder that was there when it began. `#handle` watches whatever is there by then.
    for (const folder of this.#folders.keys()) if (isInside(folder)) this.#unwatch(folder);
    for (const file of files) this.#changed.add(file);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#handling = this.#handling.then(() => this.#handle()).catch(ignore);
    }, QUIET_MS);
  }

  async #handle(): Promise<void> {
    const files = new Set(this.#changed);
    this.#changed.clear();
    this.add([...this.#files]);
    if (files.size > 0 && !this.#isClosed) await this.onSave(files);
  }
}
