import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { chmod, constants, type FileHandle, open, rm } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { ignore } from "../../base/deferred";
import { isRunning } from "../../base/is-running";
import { messageOf } from "../../base/thrown";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import { renameWithRetries, syncFolder } from "../../storage/atomic-file";
import { Journal } from "../../storage/journal";
import {
  assembleFile,
  combinedShape,
  type EncodedBlock,
  isFileOfBlocks,
  type OutputFormat,
} from "../formats/output-format";
import type { Shape } from "../formats/parquet-shape";
import type { Wanted } from "../formats/part";
import type { Ticket } from "./segment";

/** The first record of the journal. */
export interface Heading {
  /** Equal for pipelines that make the same file of the same input. */
  readonly recipe: string;
  /** The versions of the steps' code. */
  readonly code: string;
  /** For the shuffles that were given none. */
  readonly seed: number;
}

/** One block that is safely on disk. Later records of the journal are lists of these. */
export interface Entry extends Pick<Ticket, "recut" | "digest"> {
  readonly bytes: number;
  readonly rows: number;
  /** Left out where it is that of the block before. */
  readonly shape?: Shape | undefined;
  readonly failures?: { readonly lines: string; readonly count: number } | undefined;
}

/** The most finished work that a crash can cost. */
const CHECKPOINT_MS = 100;

/** Where a write will really go. Throws if it never could. */
export function outputPathOf(given: string): string {
  const path = resolve(given);
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    if (stats && !stats.isFile()) throw new Error("it is not a plain file");
    mkdirSync(dirname(path), { recursive: true });
    return stats ? realpathSync.native(path) : join(realpathSync.native(dirname(path)), basename(path));
  } catch (cause) {
    throw troupeError("STORAGE_FAILED", `Cannot write ${given}: ${messageOf(cause)}. Name another file.`);
  }
}

/**
 * A file that is being written. Its blocks gather in a hidden folder beside it, with a journal that says which part of
 * the input each came from. A later run cuts its input in the same way, and passes over the parts that are the same.
 */
export class PartialOutput {
  /** `earlier` is the heading that an interrupted write left, whether or not its blocks could be kept. */
  static async open(
    path: string,
    format: OutputFormat,
    heading: Heading,
    mayResume: boolean,
  ): Promise<{ output: PartialOutput; earlier: Heading | undefined }> {
    const folder = join(dirname(path), `.${basename(path)}.partial`);
    try {
      claim(folder, path);
      if (!mayResume) rmSync(join(folder, "journal"), { force: true });
      const records: unknown[] = [];
      const journal = Journal.open(join(folder, "journal"), (record) => records.push(JSON.parse(record.toString())));
      const [earlier, ...lists] = records as [Heading | undefined, ...Entry[][]];
      const data = await open(join(folder, "blocks"), constants.O_RDWR | constants.O_CREAT);
      let room = earlier?.recipe === heading.recipe ? (await data.stat()).size : -1;
      const entries = lists.flat().filter(({ bytes }) => (room -= bytes) >= 0);
      const kept = entries.length > 0 && earlier ? earlier : heading;
      return { output: new PartialOutput({ path, folder, format, journal, data }, kept, entries), earlier };
    } catch (cause) {
      throw storageFailed(path, cause);
    }
  }

  /** The blocks that make the file so far. Until the replay is over, they are followed by those still to be checked. */
  #entries: Entry[];
  #count = 0;
  #saved = 0;
  #size = 0;
  #isReplaying = true;
  #shapes = { all: "null" as Shape, latest: '"null"' };
  #timer: NodeJS.Timeout | undefined;
  #checkpoints = Promise.resolve();

  private constructor(
    private readonly file: { path: string; folder: string; format: OutputFormat; journal: Journal; data: FileHandle },
    readonly heading: Heading,
    entries: Entry[],
  ) {
    this.#entries = entries;
  }

  get expected(): Wanted | undefined {
    return this.#isReplaying ? this.#entries[this.#count]?.recut : undefined;
  }

  /** The block that an earlier run made of this part, if it and all before it are the same as then. */
  replay({ digest }: Ticket): Entry | undefined {
    const entry = this.#isReplaying ? this.#entries[this.#count] : undefined;
    if (!entry || digest === undefined || entry.digest !== digest) return void this.#endReplay();
    if (entry.shape) this.#takeShape(entry.shape);
    this.#count++;
    this.#size += entry.bytes;
    return entry;
  }

  /** Throws a `TypeError` if the block's columns cannot be in one file with those before it. */
  async append(
    { recut, digest }: Ticket,
    { bytes, shape }: EncodedBlock,
    rest: Pick<Entry, "rows" | "failures">,
  ): Promise<void> {
    const isNewShape = this.#takeShape(shape);
    try {
      await this.#checkpoints;
      for (let done = 0; done < bytes.length;) {
        done += (await this.file.data.write(bytes, done, bytes.length - done, this.#size + done)).bytesWritten;
      }
    } catch (cause) {
      throw storageFailed(this.file.path, cause);
    }
    this.#size += bytes.length;
    this.#count = this.#entries.push({
      recut,
      digest,
      bytes: bytes.length,
      shape: isNewShape ? shape : undefined,
      ...rest,
    });
    this.#timer ??= setTimeout(() => void this.#checkpoint().catch(ignore), CHECKPOINT_MS);
  }

  /** Puts the whole file in its place, in one step. */
  async complete(signal: AbortSignal): Promise<void> {
    const { path, folder, format, data } = this.file;
    try {
      this.#endReplay();
      await data.truncate(this.#size);
      await this.#checkpoint();
      const whole = join(folder, isFileOfBlocks(format) ? "blocks" : "whole");
      if (!isFileOfBlocks(format)) await assembleFile(whole, format, this.#shapes.all, this.#blocks(signal));
      const written = await open(whole, "r+");
      await written.datasync().finally(() => written.close());
      await this.#release();
      const replaced = statSync(path, { throwIfNoEntry: false });
      if (replaced) await chmod(whole, replaced.mode);
      await renameWithRetries(whole, path);
      syncFolder(dirname(path));
      await rm(folder, { recursive: true, force: true });
    } catch (cause) {
      throw signal.aborted ? signal.reason : storageFailed(path, cause);
    }
  }

  /** Leaves what is done for the next run. */
  async suspend(): Promise<void> {
    await this.#checkpoint().catch(ignore);
    await this.#release();
    await rm(join(this.file.folder, this.#entries.length > 0 ? "writer" : ""), { recursive: true, force: true });
  }

  #endReplay(): void {
    if (!this.#isReplaying) return;
    this.#isReplaying = false;
    this.#entries.length = this.#saved = this.#count;
    this.file.journal.rewrite((append) =>
      [this.heading, this.#entries].forEach((record) => append(Buffer.from(JSON.stringify(record)))),
    );
  }

  /** The journal may speak of a block only once that is on disk. */
  #checkpoint(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    return (this.#checkpoints = this.#checkpoints.then(async () => {
      const entries = this.#isReplaying ? [] : this.#entries.slice(this.#saved);
      if (entries.length === 0) return;
      await this.file.data.datasync();
      this.file.journal.append(Buffer.from(JSON.stringify(entries)));
      this.#saved += entries.length;
    }));
  }

  #takeShape(shape: Shape): boolean {
    const latest = JSON.stringify(shape);
    if (latest === this.#shapes.latest) return false;
    this.#shapes = { latest, all: combinedShape(this.#shapes.all, { shape }) };
    return true;
  }

  async *#blocks(signal: AbortSignal): AsyncGenerator<EncodedBlock> {
    let position = 0;
    let shape = "null" as Shape;
    for (const entry of this.#entries) {
      signal.throwIfAborted();
      const { buffer: bytes } = await this.file.data.read(
        Buffer.allocUnsafeSlow(entry.bytes),
        0,
        entry.bytes,
        position,
      );
      position += entry.bytes;
      yield { bytes, shape: (shape = entry.shape ?? shape) };
    }
  }

  async #release(): Promise<void> {
    this.file.journal.close();
    await this.file.data.close();
  }
}

/** A runtime knows only of its own workspace's writes, so the folder also says which process is using it. */
function claim(folder: string, path: string): void {
  const file = join(folder, "writer");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const pid = existsSync(file) ? Number(readFileSync(file, "utf8")) : 0;
  if (pid > 0 && pid !== process.pid && isRunning(pid)) {
    throw troupeError(
      "OUTPUT_BUSY",
      `Process ${pid} is writing ${path} already. Wait for it or, if it is another program by now, delete ${file}.`,
    );
  }
  writeFileSync(file, String(process.pid));
}

function storageFailed(path: string, cause: unknown): Error {
  if (cause instanceof TroupeError) return cause;
  return troupeError(
    "STORAGE_FAILED",
    `Could not write ${path}: ${messageOf(cause)}. Check the disk and run it again: what is done is kept.`,
    { cause },
  );
}
