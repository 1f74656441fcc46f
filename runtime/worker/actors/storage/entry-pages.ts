import type { StorageEntry, StorageListOptions } from "../../../contracts/actors/storage";
import type { Inspection } from "../../../contracts/system-methods";
import { decodeValue, type ReviveHandle } from "../../../contracts/values/value-reader";
import type { StoredEntry } from "../../../storage/state-journal";
import type { DurableState } from "../durable-state";
import { weightOf } from "./entries";
import { decodeKey } from "./entry-keys";
import { listingOf } from "./list-options";

export interface PageSize {
  readonly limit: number;
  /** The first entry is given whatever its size. */
  readonly maxBytes: number;
  /** Whether to read one entry past the limit, so as to learn if there are more. */
  readonly findsNext?: boolean;
}

const INSPECTED_ENTRIES = 20;
const INSPECTED_BYTES = 16 * 1024 ** 2;

export interface Page {
  readonly entries: StorageEntry[];
  /** Whether `maxBytes` has ended the page. */
  readonly isCutShort: boolean;
  /** The encoded key of the first entry that was left out. After a full page, this is set only with `findsNext`. */
  readonly nextKey?: string;
}

/** Decodes the first entries. */
export function readPage(
  source: Iterable<StoredEntry>,
  { limit, maxBytes, findsNext }: PageSize,
  revive: ReviveHandle,
): Page {
  const entries: StorageEntry[] = [];
  let bytes = 0;
  for (const { entryKey, value } of source) {
    if (entries.length === limit) return { entries, isCutShort: false, nextKey: entryKey };
    bytes += weightOf(entryKey, value);
    if (bytes > maxBytes && entries.length > 0) return { entries, isCutShort: true, nextKey: entryKey };
    entries.push({ key: decodeKey(entryKey), value: decodeValue(value, revive) });
    if (entries.length === limit && !findsNext) break;
  }
  return { entries, isCutShort: false };
}

/** One page for Inspect. It is empty, with neither field, if no entries were asked for and there are none. */
export function inspectEntries(
  durable: DurableState | undefined,
  given: unknown,
): Pick<Inspection, "entries" | "nextPage"> {
  const { range, limit = INSPECTED_ENTRIES } = listingOf(given ?? {}, "inspect()");
  if (!durable) return given === undefined ? {} : { entries: [] };
  const size = { limit, maxBytes: INSPECTED_BYTES, findsNext: true };
  const { entries, nextKey } = readPage(durable.drafts.entries.within(range), size, durable.revive);
  if (entries.length === 0 && given === undefined) return {};
  if (nextKey === undefined) return { entries };

  const options = (given ?? {}) as StorageListOptions;
  const bound = range.reverse ? { end: entries.at(-1)?.key ?? options.end } : { start: decodeKey(nextKey) };
  return { entries, nextPage: { ...options, ...bound } };
}
