import { existsSync, type FSWatcher, watch } from "node:fs";
import { dirname, join } from "node:path";
import { ignore } from "../../base/deferred";

/** An editor's save is often several writes and a rename. */
const QUIET_MS = 50;

/** Says when files have been saved. It watches their folders, since a save may replace a file with a new one. */
export class SourceWatcher {
  /** While this is set, any source file in those folders counts: what mends an import may be a new file. */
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
      const watcher = watch(folder, (_event, name) => name && this.#note(join(folder, name)));
      this.#folders.set(
        folder,
        watcher.on("error", () => this.#folders.delete(folder)),
      );
    }
  }

  close(): void {
    clearTimeout(this.#timer);
    for (const watcher of this.#folders.values()) watcher.close();
  }

  #note(file: string): void {
    if (!this.#files.has(file) && !(this.isEager && /\.([cm]?[jt]sx?|json)$/.test(file))) return;
    this.#changed.add(file);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void (this.#handling = this.#handling.then(() => this.#handle())), QUIET_MS);
  }

  async #handle(): Promise<void> {
    const files = new Set(this.#changed);
    this.#changed.clear();
    if (files.size > 0) await this.onSave(files).catch(ignore);
  }
}
