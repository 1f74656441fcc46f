import { formatNumber } from "../../../base/words";
import type { ActorStorage, StorageEntry } from "../../../contracts/actors/storage";
import { troupeError } from "../../../contracts/errors/errors";
import { MAX_ENTRY_VALUE_BYTES, MAX_LISTED_BYTES, MAX_UNSAVED_ENTRY_BYTES } from "../../../contracts/limits";
import type { SizeLimit } from "../../../contracts/values/size-limits";
import { decodeValue } from "../../../contracts/values/value-reader";
import { encodeValue } from "../../../contracts/values/value-writer";
import type { DurableState } from "../durable-state";
import { weightOf } from "./entries";
import { readPage } from "./entry-pages";
import { encodeKey } from "./entry-keys";
import { listingOf } from "./list-options";

const MIB = 1024 ** 2;

const ENTRY_LIMIT: SizeLimit = {
  maxBytes: MAX_ENTRY_VALUE_BYTES,
  refusal: () => {
    const message = `The value of storage.set() is too large, since the limit is ${MAX_ENTRY_VALUE_BYTES / MIB} MiB. Split it over several entries, or write it to a file.`;
    return troupeError("NOT_SENDABLE", message);
  },
};

/** What `currentActor().storage` is. `open` throws if the instance has no storage, or may use it no longer. */
export function actorStorageOf(open: () => DurableState): ActorStorage {
  // The types of values are the caller's own claim, which nothing here can check.
  return {
    get: (key) => get(open(), key) as never,
    set: (key, value) => set(open(), key, value),
    delete: (key) => remove(open(), key),
    list: (options = {}) => list(open(), options) as never,
  };
}

function get({ drafts, revive }: DurableState, key: unknown): unknown {
  const bytes = drafts.entries.get(encodeKey(key, "The key of storage.get()"));
  return bytes && decodeValue(bytes, revive);
}

function set(durable: DurableState, key: unknown, value: unknown): void {
  const entryKey = encodeKey(key, "The key of storage.set()");
  if (value === undefined) {
    const message =
      "The value of storage.set() is undefined, which get() could not tell from no entry. Store null, or use storage.delete().";
    throw troupeError("INVALID_ARGUMENT", message);
  }
  const bytes = encodeValue(value, "value", ENTRY_LIMIT);
  if (durable.drafts.entries.uncapturedBytes + weightOf(entryKey, bytes) > MAX_UNSAVED_ENTRY_BYTES) {
    const message = `storage.set() was refused, since ${formatNumber(MAX_UNSAVED_ENTRY_BYTES / MIB)} MiB of entries wait to be saved. Write in batches, with "await save()" after each.`;
    throw troupeError("NOT_SENDABLE", message);
  }
  durable.changeEntry(entryKey, bytes);
}

function remove(durable: DurableState, key: unknown): boolean {
  const entryKey = encodeKey(key, "The key of storage.delete()");
  if (!durable.drafts.entries.get(entryKey)) return false;
  durable.changeEntry(entryKey, null);
  return true;
}

function list(durable: DurableState, options: unknown): StorageEntry[] {
  const { range, limit = Infinity } = listingOf(options, "storage.list()");
  const page = readPage(durable.drafts.entries.within(range), { limit, maxBytes: MAX_LISTED_BYTES }, durable.revive);
  if (!page.isCutShort) return page.entries;
  const message = `storage.list() would give more than ${MAX_LISTED_BYTES / MIB} MiB, which the first ${formatNumber(page.entries.length)} entries fill. Read in pages, with limit and start.`;
  throw troupeError("INVALID_ARGUMENT", message);
}
