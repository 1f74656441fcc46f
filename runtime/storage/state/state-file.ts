import { troupeError } from "../../contracts/errors/errors";
import type { Journal } from "../journal";
import { HEADER_BYTES } from "../journal-layout";
import type { Position, Snapshot, StateChange, StateEntry } from "../state-records";
import { withoutChecksum } from "./checksum";
import type { Limits } from "./limits";
import { decodeSnapshot, encodeRecord, TREE_HEADER_BYTES, withTree } from "./record-codec";
import { Tree } from "./tree";
import { keyAfter, rangeOfMember, treeKeyOf } from "./tree-keys";
import { encodeUnsaved, TreeNodes } from "./tree-nodes";

/** A journal, or the draft that is to replace it. */
export type RecordFile = Pick<Journal, "path" | "size" | "bookmark" | "append" | "read" | "setBookmark">;

/** About what a snapshot, an alarm or an output takes in a compacted journal, besides its key and its content. */
export const OVERHEAD_BYTES = 20;

/**
 * The snapshots and the entries in one file. Their bytes stay in the records that wrote them. Memory holds where each
 * snapshot lies, and a tree in the same file holds where each value lies.
 *
 * The tree's changed nodes are stored with a commit now and then. Those in memory are always what a replay would make
 * of the last stored tree and the changes after it.
 */
export class StateFile {
  readonly positions = new Map<string, Position>();
  /** About how much the snapshots would take in a compacted journal. */
  snapshotBytes = 0;
  tree: Tree;
  /** The size of the last record that could not be written. */
  refusedBytes = 0;
  /** Set by `attach`, since a journal is replayed as it is opened. */
  records!: RecordFile;
  #unsavedChanges = 0;
  /** The changes that a replay has found after the last stored tree. */
  #replayed: { entry: StateEntry; offset: number }[] = [];

  constructor(private readonly limits: Limits) {
    this.tree = new Tree(new TreeNodes((position) => this.#readChecked(position)), limits.nodeItems, undefined);
  }

  /** `offset` is where the entry's record lies. */
  replay(entry: StateEntry, offset: number): void {
    this.#index(entry, offset);
    if (entry.kind === "tree") {
      this.tree = this.tree.withRoot(entry.root && { key: "", ...entry.root, unsaved: undefined });
      this.#replayed = [];
    } else if (entry.kind === "entry" || entry.kind === "entryRemoval" || entry.kind === "memberRemoval") {
      this.#replayed.push({ entry, offset });
    }
  }

  /** Gives the file to read and write: after its replay, and again when a draft has become the journal. */
  attach(records: RecordFile): void {
    this.records = records;
    for (const { entry, offset } of this.#replayed.splice(0)) {
      const changed = withChange(this.tree, entry, offset);
      if (changed !== this.tree) this.#unsavedChanges++;
      this.tree = changed;
    }
  }

  /** About how much the entries would take in a compacted journal. */
  get entryBytes(): number {
    return this.tree.root?.bytes ?? 0;
  }

  snapshotAt({ offset, length }: Position): Snapshot {
    return decodeSnapshot(this.records.read(offset, length));
  }

  valueAt(position: Position): Uint8Array {
    const { buffer, byteOffset, length } = this.#readChecked(position);
    return new Uint8Array(buffer, byteOffset, length);
  }

  /** Appends one record and gives its entries, or throws and changes nothing. */
  append(changes: readonly StateChange[], { mustSaveTree = false } = {}): StateEntry[] {
    const { record, entries } = encodeRecord(changes);
    const offset = this.records.size + HEADER_BYTES;
    // The tree comes first, because reading its nodes may fail.
    let { tree } = this;
    let unsavedChanges = this.#unsavedChanges;
    for (const entry of entries) {
      const changed = withChange(tree, entry, offset);
      if (changed !== tree) unsavedChanges++;
      tree = changed;
    }

    if (mustSaveTree || unsavedChanges >= this.limits.unsavedChanges) {
      const { root, nodes } = encodeUnsaved(tree.root, offset + record.length + TREE_HEADER_BYTES);
      this.#write(withTree(record, root, nodes));
      this.tree = tree.withRoot(root);
      this.#unsavedChanges = 0;
    } else {
      this.#write(record);
      this.tree = tree;
      this.#unsavedChanges = unsavedChanges;
    }
    for (const entry of entries) this.#index(entry, offset);
    return entries;
  }

  #write(record: Uint8Array): void {
    try {
      this.records.append(record);
    } catch (error) {
      this.refusedBytes = record.length;
      throw error;
    }
  }

  #index(entry: StateEntry, offset: number): void {
    if (entry.kind !== "state" && entry.kind !== "memberRemoval") return;
    const overhead = entry.key.length + OVERHEAD_BYTES;
    const old = this.positions.get(entry.key);
    if (old) this.snapshotBytes -= old.length + overhead;
    if (entry.kind === "state") {
      this.snapshotBytes += entry.length + overhead;
      this.positions.set(entry.key, { offset: offset + entry.start, length: entry.length });
    } else {
      this.positions.delete(entry.key);
    }
  }

  #readChecked({ offset, length }: Position): Buffer {
    const bytes = withoutChecksum(this.records.read(offset, length));
    if (bytes) return bytes;
    const message = `${this.records.path} is damaged at byte ${offset}, where it keeps entries of storage. Restore it from a backup, or reset the actor to start empty.`;
    throw troupeError("STATE_DAMAGED", message);
  }
}

/** `offset` is where the entry's record lies. This gives the same tree if nothing changes. */
function withChange(tree: Tree, entry: StateEntry, offset: number): Tree {
  if (entry.kind === "memberRemoval") return tree.replace(rangeOfMember(entry.key));
  if (entry.kind !== "entry" && entry.kind !== "entryRemoval") return tree;
  const key = treeKeyOf(entry.key, entry.entryKey);
  const range = { start: key, end: keyAfter(key) };
  if (entry.kind === "entryRemoval") return tree.replace(range);
  // The key is stored twice: beside the value, and in the tree.
  const bytes = 2 * Buffer.byteLength(key) + entry.length + OVERHEAD_BYTES;
  return tree.replace(range, { key, bytes, offset: offset + entry.start, length: entry.length, unsaved: undefined });
}
