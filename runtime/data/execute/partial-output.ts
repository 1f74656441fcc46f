import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { chmod, constants, type FileHandle, open, rm } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { ignore } from "../../base/deferred";
import { isRunning } from "../../base/is-running";
import { messageOf } from "../../base/thrown";
import type { SavedWork } from "../../contracts/data/status";
import { troupeError, TroupeError } from "../../contracts/errors/errors";
import { renameWithRetries, syncFolder } from "../../storage/atomic-file";
import { Journal } from "../../storage/journal";
import type { OutputFormat } from "../formats/file-formats";
import type { EncodedBlock } from "../formats/format-writer";
import type { ColumnShape } from "../formats/parquet/column-shape";
import type { PartSize } from "../formats/part";
import { assembleFile, combinedShape, isFileOfBlocks } from "../formats/write-blocks";
import {
  hasCodeChanged,
  type JournalHeader,
  parseJournal,
  partialFolderOf,
  type SavedBlock,
  workOf,
} from "./saved-work";
import type { PartSummary } from "./segment";

/** The most finished work that a crash can cost. */
const CHECKPOINT_MS = 100;
/** Holds the id of the process that is writing. */
const CLAIM_FILE = "writer";

/** The real path of an output, with links followed and its folder made. Throws if no file can be written there. */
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

interface OutputFiles {
  /** Where the finished file goes. */
  readonly path: string;
  /** The hidden folder beside `path`, which holds the journal and the blocks. */
  readonly folder: string;
  readonly format: OutputFormat;
  readonly journal: Journal;
  /** The encoded blocks, one after another. */
  readonly data: FileHandle;
}

/**
 * A file that is being written. Its blocks gather in a hidden folder beside it, with a journal that says how each part
 * of the input was cut and what its hash was. A later run begins with a replay: it cuts its input in the same way, and
 * skips parts for as long as they are the same. The journal lists a block only once the block's bytes are on disk.
 *
 * Whoever opens a partial output must `complete` or `suspend` it.
 */
export class PartialOutput {
  /** `earlier` is the header that an interrupted write left, whether or not its blocks could be kept. */
  static async open(
    path: string,
    format: OutputFormat,
    header: JournalHeader,
    mayResume: boolean,
  ): Promise<{ output: PartialOutput; earlier: JournalHeader | undefined }> {
    const folder = partialFolderOf(path);
    try {
      claim(folder, path);
      if (!mayResume) rmSync(join(folder, "journal"), { force: true });
      const records: Buffer[] = [];
      const journal = Journal.open(join(folder, "journal"), (record) => records.push(record));
      const data = await open(join(folder, "blocks"), constants.O_RDWR | constants.O_CREAT);
      const { earlier, blocks } = parseJournal(records, (await data.stat()).size);
      const files = { path, folder, format, journal, data };
      const mayKeep = blocks.length > 0 && earlier?.recipe === header.recipe;
      const output = new PartialOutput(files, mayKeep ? earlier : header, header, mayKeep ? blocks : []);
      return { output, earlier };
    } catch (cause) {
      throw storageFailed(path, cause);
    }
  }

  /** How many of `blocks` make the file so far. During the replay, the blocks after them are still to be checked. */
  #acceptedBlocks = 0;
  #acceptedBytes = 0;
  #journaledBlocks = 0;
  #isReplaying = true;
  /** The columns of all accepted blocks together. */
  #fileShape: ColumnShape = "null";
  #latestShapeJson = JSON.stringify(this.#fileShape);
  #timer: NodeJS.Timeout | undefined;
  /** Settles after the latest checkpoint. Once a checkpoint has failed, this stays rejected, and fails the next append. */
  #checkpoints = Promise.resolve();

  private constructor(
    private readonly files: OutputFiles,
    /** That of the interrupted write, if any of its blocks could be kept. */
    readonly header: JournalHeader,
    private readonly ownHeader: JournalHeader,
    private readonly blocks: SavedBlock[],
  ) {}

  /** The work in the blocks that are still to be replayed, and in those that have been. Ask before the first append. */
  get savedWork(): SavedWork {
    return workOf(this.blocks, this.header, this.ownHeader);
  }

  /** The work in the blocks that the replay has accepted. Ask before the first append. */
  get replayedWork(): SavedWork {
    return workOf(this.blocks.slice(0, this.#acceptedBlocks), this.header, this.ownHeader);
  }

  /** The size to ask for, so that the next part is cut as the interrupted write cut it. */
  get nextReplaySize(): PartSize | undefined {
    return this.#nextToReplay?.recut;
  }

  /** Accepts the block that the interrupted write made of this part. If the part is not the same, ends the replay. */
  replay({ digest }: PartSummary): SavedBlock | undefined {
    const block = this.#nextToReplay;
    if (digest === undefined || block?.digest !== digest) {
      this.#endReplay();
      return undefined;
    }
    if (block.shape) this.#addShape(block.shape);
    this.#acceptedBlocks++;
    this.#acceptedBytes += block.bytes;
    return block;
  }

  /** Throws a `TypeError` if the block's columns cannot be in one file with those of the blocks before it. */
  async append(
    { recut, digest, records }: PartSummary,
    { bytes, shape }: EncodedBlock,
    { rows, failures }: Pick<SavedBlock, "rows" | "failures">,
  ): Promise<void> {
    const isNewShape = this.#addShape(shape);
    try {
      await this.#checkpoints;
      await writeAt(this.files.data, bytes, this.#acceptedBytes);
    } catch (cause) {
      throw storageFailed(this.files.path, cause);
    }
    const { code, sources } = this.ownHeader;
    const madeBy = hasCodeChanged(this.header, this.ownHeader) === false ? undefined : { code, sources };
    this.blocks.push({
      recut,
      digest,
      bytes: bytes.length,
      shape: isNewShape ? shape : undefined,
      rows,
      inputRows: records,
      madeBy,
      failures,
    });
    this.#acceptedBlocks = this.blocks.length;
    this.#acceptedBytes += bytes.length;
    this.#timer ??= setTimeout(() => void this.#checkpoint().catch(ignore), CHECKPOINT_MS);
  }

  /** Puts the whole file in its place, in one step. */
  async complete(signal: AbortSignal): Promise<void> {
    const { path, folder, data } = this.files;
    try {
      this.#endReplay();
      await data.truncate(this.#acceptedBytes);
      await this.#checkpoint();
      const whole = await this.#assemble(signal);
      const written = await open(whole, "r+");
      await written.datasync().finally(() => written.close());
      await this.#closeFiles();
      const replaced = statSync(path, { throwIfNoEntry: false });
      if (replaced) await chmod(whole, replaced.mode);
      await renameWithRetries(whole, path);
      syncFolder(dirname(path));
      await rm(folder, { recursive: true, force: true });
    } catch (cause) {
      throw signal.aborted ? signal.reason : storageFailed(path, cause);
    }
  }

  /** Leaves what is done for the next run. If nothing is done, it leaves no folder either. */
  async suspend(): Promise<void> {
    const { folder } = this.files;
    await this.#checkpoint().catch(ignore);
    await this.#closeFiles();
    await rm(this.blocks.length > 0 ? join(folder, CLAIM_FILE) : folder, { recursive: true, force: true });
  }

  get #nextToReplay(): SavedBlock | undefined {
    return this.#isReplaying ? this.blocks[this.#acceptedBlocks] : undefined;
  }

  /** Drops the blocks that were not accepted, from the journal too, before new blocks overwrite their bytes. */
  #endReplay(): void {
    if (!this.#isReplaying) return;
    this.#isReplaying = false;
    this.blocks.length = this.#acceptedBlocks;
    this.#journaledBlocks = this.#acceptedBlocks;
    this.files.journal.rewrite((append) => {
      append(Buffer.from(JSON.stringify(this.header)));
      append(Buffer.from(JSON.stringify(this.blocks)));
    });
  }

  #checkpoint(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#checkpoints = this.#checkpoints.then(() => this.#journalNewBlocks());
    return this.#checkpoints;
  }

  async #journalNewBlocks(): Promise<void> {
    const blocks = this.#isReplaying ? [] : this.blocks.slice(this.#journaledBlocks);
    if (blocks.length === 0) return;
    await this.files.data.datasync();
    this.files.journal.append(Buffer.from(JSON.stringify(blocks)));
    this.#journaledBlocks += blocks.length;
  }

  /** Returns whether the shape differs from that of the block before. */
  #addShape(shape: ColumnShape): boolean {
    const json = JSON.stringify(shape);
    if (json === this.#latestShapeJson) return false;
    this.#fileShape = combinedShape(this.#fileShape, { shape });
    this.#latestShapeJson = json;
    return true;
  }

  /** Makes the finished file inside the hidden folder, and gives its path. */
  async #assemble(signal: AbortSignal): Promise<string> {
    const { folder, format } = this.files;
    if (isFileOfBlocks(format)) return join(folder, "blocks");
    const whole = join(folder, "whole");
    await assembleFile(whole, format, this.#fileShape, this.#readBlocks(signal));
    return whole;
  }

  async *#readBlocks(signal: AbortSignal): AsyncGenerator<EncodedBlock> {
    let position = 0;
    let shape: ColumnShape = "null";
    for (const block of this.blocks) {
      signal.throwIfAborted();
      const bytes = Buffer.allocUnsafeSlow(block.bytes);
      await this.files.data.read(bytes, 0, bytes.length, position);
      position += bytes.length;
      shape = block.shape ?? shape;
      yield { bytes, shape };
    }
  }

  async #closeFiles(): Promise<void> {
    this.files.journal.close();
    await this.files.data.close();
  }
}

async function writeAt(file: FileHandle, bytes: Uint8Array, position: number): Promise<void> {
  let written = 0;
  while (written < bytes.length) {
    const { bytesWritten } = await file.write(bytes, written, bytes.length - written, position + written);
    written += bytesWritten;
  }
}

/** A runtime knows only of its own workspace's writes, so the folder also says which process is using it. */
function claim(folder: string, path: string): void {
  const file = join(folder, CLAIM_FILE);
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
