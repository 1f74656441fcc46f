// What the parts of a record do to the tree of entries.
import type { RecordPart } from "../state-records";
import { OVERHEAD_BYTES } from "./limits";
import type { Edit, Tree } from "./tree";
import { rangeOfMember, treeKeyOf } from "./tree-keys";

export interface TreeChange {
  readonly part: Extract<RecordPart, { kind: "entry" | "entryRemoval" | "memberRemoval" }>;
  /** Where the part's record lies. */
  readonly offset: number;
}

export function changesTree(part: RecordPart): part is TreeChange["part"] {
  return part.kind === "entry" || part.kind === "entryRemoval" || part.kind === "memberRemoval";
}

/** Applies the changes in their order. */
export function withChanges(original: Tree, changes: readonly TreeChange[]): Tree {
  let tree = original;
  const edits: Edit[] = [];
  for (const { part, offset } of changes) {
    if (part.kind === "memberRemoval") {
      tree = tree.withEdits(edits.splice(0)).without(rangeOfMember(part.key));
      continue;
    }
    const key = treeKeyOf(part.key, part.entryKey);
    if (part.kind === "entryRemoval") {
      edits.push({ key, item: undefined });
    } else {
      // The key is stored twice: beside the value, and in the tree.
      const bytes = 2 * Buffer.byteLength(key) + part.length + OVERHEAD_BYTES;
      edits.push({ key, item: { key, bytes, offset: offset + part.start, length: part.length, unsaved: undefined } });
    }
  }
  return tree.withEdits(edits);
}
