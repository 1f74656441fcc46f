// One tree holds the entries of all members. Its keys begin with the length of the member's key and then that key, so
// the entries of a member lie together and in their own order, whatever characters the keys have. This is a stored format.
import type { KeyRange } from "./tree";

/** Above every character of an entry's key, and every digit. */
const ABOVE_ALL = "\u0100";

export function treeKeyOf(key: string, entryKey: string): string {
  return `${key.length}:${key}${entryKey}`;
}

export function splitTreeKey(treeKey: string): { key: string; entryKey: string } {
  const keyStart = treeKey.indexOf(":") + 1;
  const keyEnd = keyStart + Number.parseInt(treeKey, 10);
  return { key: treeKey.slice(keyStart, keyEnd), entryKey: treeKey.slice(keyEnd) };
}

/** The lowest key above this one. */
export function keyAfter(treeKey: string): string {
  return `${treeKey}\0`;
}

export function rangeOfMember(key: string, start = "", end = ABOVE_ALL): KeyRange {
  return { start: treeKeyOf(key, start), end: treeKeyOf(key, end) };
}

export function rangeFrom(start: string): KeyRange {
  return { start, end: ABOVE_ALL };
}
