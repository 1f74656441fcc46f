import { troupeError } from "../../contracts/errors/errors";
import type { Journal } from "../journal";
import { HEADER_BYTES } from "../journal-layout";
import type { Position, RecordPart, Snapshot, StateChange, StoredRoot } from "../state-records";
import { withoutChecksum } from "./checksum";
import type { Limits } from "./limits";
import { decodeSnapshot, encodeRecord, TREE_HEADER_BYTES, withTree } from "./record-codec";
import { SnapshotIndex } from "./snapshot-index";
import { Tree } from "./tree";
import { changesTree, type TreeChange, withChanges } from "./tree-changes";
import { encodeUnsaved, TreeNodes } from "./tree-nodes";

/** A journal, or the draft that is to replace it. */
export type RecordFile = Pick<Journal, "path" | "size" | "bookmark" | "append" | "read" | "setBookmark">;

/** What a replay has found of the snapshots and the entries. A `StateFile` goes on from it. */
export class Replay {
  /** The root of the last tree that was stored. */
  root: StoredRoot | undefined;
  /** The changes that came after that tree. */
  treeChanges: TreeChange[] = [];

  constructor(readonly snapshots = new SnapshotIndex()) {}

  /** `offset` is where the part's record lies. */
  apply(part: RecordPart, offset: number): void {
    this.snapshots.apply(part, offset);
    if (changesTree(part)) {
      this.treeChanges.push({ part, offset });
    } else if (part.kind === "tree") {
      this.root = part.root;
      this.treeChanges = [];
    }
  }
}

/**
 * The snapshots and the entries in one file. Their bytes stay in the records that wrote them. Memory holds where each
 * snapshot lies, and a tree in the same file holds where each value lies.
 *
 * The tree's changed nodes stay in memory, and are stored with a commit only now and then. A kill does not lose them,
 * since the next opening takes the last stored tree and applies the changes after it again.
 */
export class StateFile {
  readonly snapshots: SnapshotIndex;
  #tree: Tree;
  /** How many changes the tree has had since it was last stored. */
  #unsavedChanges: number;
  #refusedBytes = 0;

  constructor(
    readonly records: RecordFile,
    private readonly limits: Limits,
    { snapshots, root, treeChanges } = new Replay(),
  ) {
    const nodes = new TreeNodes((position) => this.#readChecked(position));
    const storedTree = new Tree(nodes, limits.nodeItems, root && { key: "", ...root, unsaved: undefined });
    this.snapshots = snapshots;
    this.#tree = withChanges(storedTree, treeChanges);
    this.#unsavedChanges = treeChanges.length;
  }

  get tree(): Tree {
    return this.#tree;
  }

  /** About how much the entries would take in a compacted journal. */
  get entryBytes(): number {
    return this.#tree.root?.bytes ?? 0;
  }

  /** The size of the last record that could not be written. */
  get refusedBytes(): number {
    return this.#refusedBytes;
  }

  /** Gives this file as the journal that its draft has become. The last append must have stored the tree. */
  movedTo(journal: RecordFile): StateFile {
    const replay = new Replay(this.snapshots);
    replay.root = this.#tree.root;
    return new StateFile(journal, this.limits, replay);
  }

  snapshotAt({ offset, length }: Position): Snapshot {
    return decodeSnapshot(this.records.read(offset, length));
  }

  valueAt(position: Position): Uint8Array {
    const { buffer, byteOffset, length } = this.#readChecked(position);
    return new Uint8Array(buffer, byteOffset, length);
  }

  /** Appends one record and gives its parts, or throws and changes nothing. */
  append(changes: readonly StateChange[], { mustSaveTree = false } = {}): RecordPart[] {
    const { record, parts } = encodeRecord(changes);
    const offset = this.records.size + HEADER_BYTES;
    const treeChanges = parts.filter(changesTree).map((part) => ({ part, offset }));
    // The tree comes before the write, because reading its nodes may fail.
    const tree = withChanges(this.#tree, treeChanges);
    const unsavedChanges = this.#unsavedChanges + treeChanges.length;

    if (mustSaveTree || unsavedChanges >= this.limits.unsavedChanges) {
      const { root, nodes } = encodeUnsaved(tree.root, offset + record.length + TREE_HEADER_BYTES);
      this.#write(withTree(record, root, nodes));
      this.#tree = tree.withRoot(root);
      this.#unsavedChanges = 0;
    } else {
      this.#write(record);
      this.#tree = tree;
      this.#unsavedChanges = unsavedChanges;
    }
    for (const part of parts) this.snapshots.apply(part, offset);
    return parts;
  }

  #write(record: Uint8Array): void {
    try {
      this.records.append(record);
    } catch (error) {
      this.#refusedBytes = record.length;
      throw error;
    }
  }

  #readChecked({ offset, length }: Position): Buffer {
    const bytes = withoutChecksum(this.records.read(offset, length));
    if (bytes) return bytes;
    const message = `${this.records.path} is damaged at byte ${offset}, where it keeps entries of storage. Restore it from a backup, or reset the actor to start empty.`;
    throw troupeError("STATE_DAMAGED", message);
  }
}
