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
}

const INSPECTED_ENTRIES = 20;
const INSPECTED_BYTES = 16 * 1024 ** 2;

/** Decodes the first entries. `isComplete` is false if `maxBytes` has cut the page short. */
export function readPage(
  source: Iterable<StoredEntry>,
  { limit, maxBytes }: PageSize,
  revive: ReviveHandle,
): { entries: StorageEntry[]; isComplete: boolean } {
  const entries: StorageEntry[] = [];
  let bytes = 0;
  for (const { entryKey, value } of limit > 0 ? source : []) {
    bytes += weightOf(entryKey, value);
    if (bytes > maxBytes && entries.length > 0) return { entries, isComplete: false };
    entries.push({ key: decodeKey(entryKey), value: decodeValue(value, revive) });
    if (entries.length === limit) break;
  }
  return { entries, isComplete: true };
}

/** One page for Inspect. It is empty, with neither field, if no entries were asked for and there are none. */
export function inspectEntries(
  durable: DurableState | undefined,
  given: unknown,
): Pick<Inspection, "entries" | "nextPage"> {
  const { range, limit = INSPECTED_ENTRIES } = listingOf(given ?? {}, "inspect()");
  if (!durable) return given === undefined ? {} : { entries: [] };
  const { entries } = readPage(durable.entries.within(range), { limit, maxBytes: INSPECTED_BYTES }, durable.revive);
  if (entries.length === 0 && given === undefined) return {};

  const options = (given ?? {}) as StorageListOptions;
  let position = 0;
  for (const { entryKey } of durable.entries.within(range)) {
    if (position++ < entries.length) continue;
    const bound = range.reverse ? { end: entries.at(-1)?.key ?? options.end } : { start: decodeKey(entryKey) };
    return { entries, nextPage: { ...options, ...bound } };
  }
  return { entries };
}
