// Three kinds of key meet here. A member's key names a member of a family, and is empty for an actor. An entry's key is
// the encoded key that the user gave to `storage`. A tree key is made of both.
//
// One tree holds the entries of all members. Its keys begin with the length of the member's key and then that key, so
// the entries of a member lie together and in their own order, whatever characters the keys have. This is a stored format.
import type { KeyRange } from "./tree";

/** Above every character of an entry's key, and every digit. */
const ABOVE_ALL = "\u0100";

export function treeKeyOf(memberKey: string, entryKey: string): string {
  return `${memberKey.length}:${memberKey}${entryKey}`;
}

export function splitTreeKey(treeKey: string): { memberKey: string; entryKey: string } {
  const keyStart = treeKey.indexOf(":") + 1;
  const keyEnd = keyStart + Number.parseInt(treeKey, 10);
  return { memberKey: treeKey.slice(keyStart, keyEnd), entryKey: treeKey.slice(keyEnd) };
}

/** The lowest key above this one. */
export function keyAfter(treeKey: string): string {
  return `${treeKey}\0`;
}

export function rangeOfMember(memberKey: string, start = "", end = ABOVE_ALL): KeyRange {
  return { start: treeKeyOf(memberKey, start), end: treeKeyOf(memberKey, end) };
}

export function rangeFrom(start: string): KeyRange {
  return { start, end: ABOVE_ALL };
}
