// What the journal of a partial output says about the work that an interrupted write has done. Later releases must be
// able to resume from this release's journal, so the properties of its records keep their names.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { SavedWork } from "../../contracts/data/status";
import { Journal } from "../../storage/journal";
import type { ColumnShape } from "../formats/parquet/column-shape";
import type { PartSummary } from "./segment";

export interface CodeVersion {
  /** A hash of the steps' code: the bundle of each export, with all that it imports, and the text of each closure. */
  readonly code: string;
  /** Set if a step is a closure: a hash of the program's files, any of which the closure may call. */
  readonly program?: string | undefined;
}

/** The first record of the journal. A write resumes even if its code differs, but says so. */
export interface JournalHeader extends CodeVersion {
  /** Equal for pipelines that make the same file of the same input. */
  readonly recipe: string;
  /** The seed of each shuffle that was given none. */
  readonly seed: number;
}

/** One block that is safely on disk. Each record of the journal after the first is a list of these. */
export interface SavedBlock extends Pick<PartSummary, "recut" | "digest"> {
  readonly bytes: number;
  readonly rows: number;
  /** The rows that the block was made of. The first release leaves it out. */
  readonly inputRows?: number;
  /** The code that made the block. It is left out if it is that of the header. */
  readonly madeBy?: CodeVersion | undefined;
  /** The block's columns. They are left out if they are those of the block before. */
  readonly shape?: ColumnShape | undefined;
  readonly failures?: { readonly lines: string; readonly count: number } | undefined;
}

/** The hidden folder beside an output, which holds the journal and the blocks. */
export function partialFolderOf(path: string): string {
  return join(dirname(path), `.${basename(path)}.partial`);
}

/** What a write with this header would find done. This changes nothing, so another process may be writing. */
export function readSavedWork(path: string, header: JournalHeader): SavedWork {
  const folder = partialFolderOf(path);
  const records: Buffer[] = [];
  if (existsSync(join(folder, "journal"))) Journal.scan(join(folder, "journal"), (record) => records.push(record));
  const fileBytes = statSync(join(folder, "blocks"), { throwIfNoEntry: false })?.size ?? 0;
  const { earlier = header, blocks } = parseJournal(records, header, fileBytes);
  return workOf(blocks, earlier, header);
}

/** The interrupted write's header, and those of its blocks that a write with `header` may keep. */
export function parseJournal(
  records: readonly Buffer[],
  header: JournalHeader,
  fileBytes: number,
): { earlier: JournalHeader | undefined; blocks: SavedBlock[] } {
  const parsed = records.map((record): unknown => JSON.parse(record.toString()));
  const [earlier, ...lists] = parsed as [JournalHeader | undefined, ...SavedBlock[][]];
  const blocks: SavedBlock[] = [];
  let end = 0;
  for (const block of earlier?.recipe === header.recipe ? lists.flat() : []) {
    end += block.bytes;
    // The file may have been cut short since the block was listed, and a block with no digest is never recognised.
    if (end > fileBytes || block.digest === undefined) break;
    blocks.push(block);
  }
  return { earlier, blocks };
}

/** Sums up blocks that stand under the header `earlier`, for a write with the `current` code. */
export function workOf(blocks: readonly SavedBlock[], earlier: CodeVersion, current: CodeVersion): SavedWork {
  return {
    savedRows: blocks.reduce(
      (sum, { inputRows, rows, failures }) => sum + (inputRows ?? rows + (failures?.count ?? 0)),
      0,
    ),
    isCodeChanged: blocks.some(({ madeBy = earlier }) => !isSameCode(madeBy, current)),
  };
}

/** The first release has no hash of the program. */
export function isSameCode(earlier: CodeVersion, current: CodeVersion): boolean {
  return earlier.code === current.code && (earlier.program === undefined || earlier.program === current.program);
}
