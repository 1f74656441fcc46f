import { existsSync, type FSWatcher, watch } from "node:fs";
import { dirname, join } from "node:path";
import { ignore } from "../../base/deferred";

/** An editor's save is often several writes and a rename, so changes are reported only after this long without one. */
const QUIET_MS = 50;
const SOURCE_FILE = /\.([cm]?[jt]sx?|json)$/;

/** Says when files have been saved. It watches their folders, since a save may replace a file with a new file. */
export class SourceWatcher {
  /** While this is set, any source file in the watched folders counts, because a new file may mend a broken import. */
  isEager = false;

  readonly #files = new Set<string>();
  readonly #folders = new Map<string, FSWatcher>();
  readonly #changed = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  #handling = Promise.resolve();

  /** `onSave` is never run twice at once, and must report its own failures. */
  constructor(private readonly onSave: (files: ReadonlySet<string>) => Promise<void>) {}

  add(files: Iterable<string>): void {
    for (const file of files) {
      const folder = dirname(file);
      this.#files.add(file);
      if (this.#folders.has(folder) || !existsSync(folder)) continue;
      const watcher = watch(folder, (_event, name) => {
        if (name) this.#onChange(join(folder, name));
      });
      watcher.on("error", () => this.#folders.delete(folder));
      this.#folders.set(folder, watcher);
    }
  }

  close(): void {
    clearTimeout(this.#timer);
    for (const watcher of this.#folders.values()) watcher.close();
  }

  #onChange(file: string): void {
    const counts = this.#files.has(file) || (this.isEager && SOURCE_FILE.test(file));
    if (!counts) return;
    this.#changed.add(file);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#handling = this.#handling.then(() => this.#handle());
    }, QUIET_MS);
  }

  async #handle(): Promise<void> {
    const files = new Set(this.#changed);
    this.#changed.clear();
    if (files.size > 0) await this.onSave(files).catch(ignore);
  }
}
