import type { Clock, Timer } from "../../base/clock";
import { messageOf } from "../../base/thrown";
import { Archive, type Happening } from "./archive";
import { HistoryFile } from "./history-file";

/** How long an entry waits to be saved with those that follow it. A crash loses about this much. */
const SAVE_DELAY_MS = 3000;
const RETRY_DELAY_MS = 30_000;
/** What has expired leaves the file only at a rewrite, so a file that is in use gets one this often. */
const REWRITE_PERIOD_MS = 60 * 60 * 1000;

/**
 * The archive, and the file that keeps it from one runtime to the next.
 *
 * The archive always has all that this runtime has recorded. What earlier runtimes left is put before that as soon as the
 * file can be read, and the file is not written until then. No failure of the file leaves this class: `warnings` says
 * what is wrong, and the save is tried again.
 */
export class History {
  archive = new Archive();
  readonly #file: HistoryFile;
  #isLoaded = false;
  /** Whether the next save must write the whole archive. If not, it appends the entries that are waiting. */
  #needsRewrite = true;
  #waiting: Happening[] = [];
  #rewrittenAtMs = 0;
  #hasChangedSinceRewrite = false;
  #saveTimer: Timer | undefined;
  #work = Promise.resolve();
  #failure: string | undefined;
  #damage: string | undefined;

  constructor(
    path: string,
    private readonly clock: Clock,
    private readonly log: (message: string) => void,
    private readonly start: Happening,
  ) {
    this.#file = new HistoryFile(path);
    this.archive.apply(start);
    if (!this.#file.exists) return;
    this.#enqueue(() => this.#load());
    // Even a runtime that records nothing must clear the file of what has expired.
    this.#saveAfter(SAVE_DELAY_MS);
  }

  get warnings(): string[] {
    return [this.#damage, this.#failure].filter((warning) => warning !== undefined);
  }

  /** Resolves once the reading or writing that is under way has ended, in success or not. */
  settled(): Promise<void> {
    return this.#work;
  }

  add(entry: Happening): void {
    this.addUnsaved(entry);
    if (!this.#needsRewrite) this.#waiting.push(entry);
    this.#saveAfter(SAVE_DELAY_MS);
  }

  /** For an entry that is not worth a write of its own. It is saved at the next rewrite. */
  addUnsaved(entry: Happening): void {
    this.archive.apply(entry);
    this.#hasChangedSinceRewrite = true;
  }

  /** Leaves the file compact, so that the next runtime has little to replay. */
  async close(): Promise<void> {
    this.#enqueue(async () => {
      this.#needsRewrite = true;
      if (this.#hasChangedSinceRewrite) await this.#save();
    });
    await this.settled();
    this.#saveTimer?.cancel();
  }

  #saveAfter(delayMs: number): void {
    this.#saveTimer ??= this.clock.after(delayMs, () => {
      this.#saveTimer = undefined;
      this.#enqueue(() => this.#save());
    });
  }

  async #save(): Promise<void> {
    if (!this.#isLoaded) await this.#load();
    const nowMs = this.clock.monotonicMs();
    const isRewriteDue = this.#file.hasGrown || nowMs - this.#rewrittenAtMs > REWRITE_PERIOD_MS;
    const waiting = this.#waiting.splice(0);
    if (this.#needsRewrite || isRewriteDue || !this.#file.exists) {
      // These are set before the write, because an entry that comes during it is not part of it.
      this.#needsRewrite = false;
      this.#hasChangedSinceRewrite = false;
      this.#rewrittenAtMs = nowMs;
      await this.#file.rewrite(this.archive.compact());
    } else {
      await this.#file.append(waiting);
    }
    if (this.#failure) this.log("The dashboard's history is being saved again.");
    this.#failure = undefined;
  }

  async #load(): Promise<void> {
    const stored = new Archive();
    if (this.#file.exists && (await this.#file.read((entry) => stored.apply(entry))) === "damaged") {
      this.#damage = `Some or all of the earlier history is lost, because ${this.#file.path} was damaged. Nothing else is affected.`;
      this.log(this.#damage);
    }
    // The start ends the series of the runtime before.
    for (const entry of [this.start, ...this.archive.compact()]) stored.apply(entry);
    this.archive = stored;
    this.#isLoaded = true;
  }

  #enqueue(task: () => Promise<void>): void {
    this.#work = this.#work.then(task).catch((error: unknown) => {
      const failure = `The dashboard's history cannot be saved in ${this.#file.path} (${messageOf(error)}). Until that is mended, a restart loses what is new.`;
      if (!this.#failure) this.log(failure);
      this.#failure = failure;
      this.#needsRewrite = true;
      this.#hasChangedSinceRewrite = true;
      // Encoding all of the archive for a disk that stays full is not worth doing every few seconds.
      this.#saveTimer?.cancel();
      this.#saveTimer = undefined;
      this.#saveAfter(RETRY_DELAY_MS);
    });
  }
}
