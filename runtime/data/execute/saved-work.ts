// What the journal of a partial output says about the work that an interrupted write has done. Later releases must be
// able to resume from this release's journal, so the properties of its records keep their names.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { SavedWork } from "../../contracts/data/status";
import { Journal } from "../../storage/journal";
import type { ColumnShape } from "../formats/parquet/column-shape";
import type { PartSummary } from "./segment";

export interface CodeVersion {
  /** A hash of each export's bundle and each closure's text. A release that bundles in another way changes it too. */
  readonly code: string;
  /** A hash of the user's source text alone. The first release leaves it out. */
  readonly sources?: string | undefined;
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
  const { earlier = header, blocks } = parseJournal(records, fileBytes);
  return workOf(blocks, earlier, header);
}

/** The interrupted write's header, and those of its blocks that can be replayed. */
export function parseJournal(
  records: readonly Buffer[],
  fileBytes: number,
): { earlier: JournalHeader | undefined; blocks: SavedBlock[] } {
  const parsed = records.map((record): unknown => JSON.parse(record.toString()));
  const [earlier, ...lists] = parsed as [JournalHeader | undefined, ...SavedBlock[][]];
  const blocks: SavedBlock[] = [];
  let end = 0;
  for (const block of lists.flat()) {
    end += block.bytes;
    // The file may have been cut short since the block was listed, and a block with no digest is never recognised.
    if (end > fileBytes || block.digest === undefined) break;
    blocks.push(block);
  }
  return { earlier, blocks };
}

/** Sums up blocks that stand under the header `earlier`, for a write with the `current` one. */
export function workOf(blocks: readonly SavedBlock[], earlier: JournalHeader, current: JournalHeader): SavedWork {
  const rows = blocks.reduce((sum, block) => sum + inputRowsOf(block), 0);
  if (earlier.recipe !== current.recipe) return { savedRows: 0, isCodeChanged: false, discardedRows: rows };
  const changes = blocks.map(({ madeBy = earlier }) => hasCodeChanged(madeBy, current));
  const isCertain = changes.includes(true) || !changes.includes(null);
  return { savedRows: rows, isCodeChanged: isCertain ? changes.includes(true) : null, discardedRows: 0 };
}

/** Gives `null` if only the bundles can be compared, and they differ. */
export function hasCodeChanged(earlier: CodeVersion, current: CodeVersion): boolean | null {
  if (earlier.sources !== undefined) return earlier.sources !== current.sources;
  return earlier.code === current.code ? false : null;
}

function inputRowsOf({ inputRows, rows, failures }: SavedBlock): number {
  return inputRows ?? rows + (failures?.count ?? 0);
}
