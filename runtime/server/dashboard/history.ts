import { existsSync, rmSync } from "node:fs";
import { dirname } from "node:path";
import type { Clock, Timer } from "../../base/clock";
import { messageOf } from "../../base/thrown";
import { hasCode } from "../../contracts/errors/errors";
import { freeBytes } from "../../storage/disk-space";
import { Journal } from "../../storage/journal";
import { Archive, type Entry, type Happening } from "./archive";

/** How long an entry waits to be saved with those that follow it. A crash loses about this much. */
const SAVE_DELAY_MS = 3000;
const RETRY_DELAY_MS = 30_000;
/** The file is compacted when it has grown by this much, or by half if that is more. */
const MIN_GROWTH_BYTES = 1024 * 1024;
/** History leaves the last of a disk's room to the state that matters. */
const SPARED_BYTES = 1024 * 1024;
/** How many entries wait for a file that cannot be opened. */
const MAX_WAITING = 600;

/**
 * The archive, and the journal that keeps it from one runtime to the next.
 *
 * The journal is first opened when there is something to save or a dashboard asks, so a start does not wait for it. No
 * failure of the file leaves this class: the archive goes on in memory, and `warnings` says what is wrong.
 */
export class History {
  #archive: Archive | undefined;
  #journal: Journal | undefined;
  /** The entries that the journal has yet to get. */
  #waiting: Happening[] = [];
  /** Whether the archive has entries that are neither in the journal nor waiting, so that only a rewrite saves them. */
  #isAhead = false;
  /** The size of the journal after it was last compacted. */
  #compactBytes = 0;
  #saveTimer: Timer | undefined;
  #failure: string | undefined;
  #damage: string | undefined;
  #isClosed = false;

  /** `start` is saved with the first entry that follows it. */
  constructor(
    private readonly path: string,
    private readonly clock: Clock,
    private readonly log: (message: string) => void,
    start: Happening,
  ) {
    this.#waiting.push(start);
  }

  get warnings(): string[] {
    return [this.#damage, this.#failure].filter((warning) => warning !== undefined);
  }

  read(): Archive {
    if (!this.#archive) this.#attempt(() => this.#open());
    return this.#archive as Archive;
  }

  add(entry: Happening): void {
    if (this.#isClosed) return;
    this.#archive?.apply(entry);
    this.#waiting.push(entry);
    // The first entry is the start, which ends the series of the runtime before.
    if (this.#waiting.length > MAX_WAITING) this.#waiting.splice(1, 1);
    this.#saveTimer ??= this.clock.after(SAVE_DELAY_MS, () => this.#save());
  }

  /** For an entry that is not worth a write of its own. It is saved at the next compaction or stop. */
  addInPassing(entry: Happening): void {
    this.read().apply(entry);
    this.#isAhead = true;
  }

  /** Saves what is left. Closing twice is harmless. */
  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    if (this.#saveTimer || this.#isAhead) this.#save();
    this.#saveTimer?.cancel();
    this.#journal?.close();
  }

  #save(): void {
    this.#saveTimer?.cancel();
    this.#saveTimer = undefined;
    this.#attempt(() => {
      const hasMissedEntries = this.#failure !== undefined;
      const journal = this.#journal ?? this.#open();
      const waiting = this.#waiting.splice(0);
      const growthBytes = journal.size - this.#compactBytes;
      const hasGrown = growthBytes > Math.max(MIN_GROWTH_BYTES, this.#compactBytes / 2);
      const mustRewrite = hasMissedEntries || hasGrown || (this.#isClosed && this.#isAhead) || !existsSync(this.path);
      const neededBytes = SPARED_BYTES + (mustRewrite ? journal.size : 0);
      if (freeBytes(dirname(this.path)) < neededBytes) throw new Error("the disk is full, or nearly so");
      if (mustRewrite) this.#rewrite(journal);
      else journal.append(encode(waiting));
      if (hasMissedEntries) this.log("The dashboard's history is being saved again.");
      this.#failure = undefined;
    });
  }

  #rewrite(journal: Journal): void {
    const parts = this.read().compact();
    journal.rewrite((append) => {
      for (const part of parts) append(encode([part]));
    });
    this.#compactBytes = journal.size;
    this.#isAhead = false;
  }

  #open(): Journal {
    const stored = new Archive();
    let storedRecords = 0;
    const replay = (record: Buffer, offset: number): void => {
      for (const entry of JSON.parse(record.toString()) as Entry[]) {
        stored.apply(entry);
        if (entry.kind === "points" || entry.kind === "summary") this.#compactBytes = offset + record.length;
      }
      storedRecords++;
    };
    try {
      this.#journal = Journal.open(this.path, replay);
      return this.#journal;
    } catch (error) {
      if (!isDamage(error)) throw error;
    } finally {
      // After an earlier attempt that failed, the archive in memory may reach further back than the waiting entries do.
      if (storedRecords > 0 || !this.#archive) {
        for (const entry of this.#waiting) stored.apply(entry);
        this.#archive = stored;
      }
    }
    return this.#replaceDamagedFile();
  }

  #replaceDamagedFile(): Journal {
    this.#damage = `Some or all of the earlier history is lost, because ${this.path} was damaged. Nothing else is affected.`;
    this.log(this.#damage);
    rmSync(this.path, { force: true });
    this.#journal = Journal.open(this.path, () => undefined);
    this.#waiting = [];
    this.#rewrite(this.#journal);
    return this.#journal;
  }

  #attempt(action: () => void): void {
    try {
      action();
    } catch (error) {
      const cause = messageOf(hasCode(error, "STORAGE_FAILED") ? ((error as Error).cause ?? error) : error);
      const failure = `The dashboard's history cannot be saved in ${this.path} (${cause}). Until that is mended, a restart loses what is new.`;
      if (!this.#failure) this.log(failure);
      this.#failure = failure;
      this.#saveTimer ??= this.clock.after(RETRY_DELAY_MS, () => this.#save());
    }
  }
}

function encode(entries: readonly Entry[]): Buffer {
  return Buffer.from(JSON.stringify(entries));
}

/** The journal refuses a record whose checksum is wrong. One that is sound but holds no entries fails in the replay. */
function isDamage(error: unknown): boolean {
  return hasCode(error, "STATE_DAMAGED") || error instanceof SyntaxError || error instanceof TypeError;
}
