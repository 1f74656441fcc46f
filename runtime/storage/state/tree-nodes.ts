// The nodes of the tree of entries. This is a stored format: later releases must be able to read these nodes.
//
// A node is a byte that says whether it is a leaf, then its items in order, and then a checksum. An item is the number
// of characters that its key shares with the key before it, the rest of its key, and its three numbers.
import { ByteReader } from "../../base/byte-reader";
import { ByteWriter } from "../../base/byte-writer";
import type { Position } from "../state-records";
import { withChecksum } from "./checksum";

/** A node is never changed, and never empty. */
export interface TreeNode {
  readonly isLeaf: boolean;
  readonly items: readonly Item[];
}

/** In a leaf, an item points to a value. In any other node it points to a child, and has the first key under that child. */
export interface Item extends Position {
  readonly key: string;
  /** About how much of the disk the entry takes, or all the entries under the child. */
  readonly bytes: number;
  /** A child that is only in memory so far, and so has no position. */
  readonly unsaved: TreeNode | undefined;
}

/** A prime, so that offsets spread over the slots. */
const CACHE_SLOTS = 509;

const writer = new ByteWriter();

/** Reads the nodes of one file, and keeps a fixed number of them in memory. */
export class TreeNodes {
  /** By offset. A node that collides with another replaces it. */
  readonly #cache = new Map<number, { readonly offset: number; readonly node: TreeNode }>();

  /** `read` gives the bytes without their checksum, or throws. */
  constructor(private readonly read: (position: Position) => Buffer) {}

  childOf(item: Item): TreeNode {
    if (item.unsaved) return item.unsaved;
    const { offset } = item;
    const cached = this.#cache.get(offset % CACHE_SLOTS);
    if (cached?.offset === offset) return cached.node;
    const node = decodeNode(this.read(item));
    this.#cache.set(offset % CACHE_SLOTS, { offset, node });
    return node;
  }
}

/** Encodes the unsaved nodes under `root`. Once those have been written at `offset`, the root that is given stands for the tree. */
export function encodeUnsaved(root: Item | undefined, offset: number): { root: Item | undefined; nodes: Buffer[] } {
  const nodes: Buffer[] = [];
  let end = offset;
  const save = (item: Item): Item => {
    if (!item.unsaved) return item;
    const encoded = encodeNode({ isLeaf: item.unsaved.isLeaf, items: item.unsaved.items.map(save) });
    nodes.push(encoded);
    end += encoded.length;
    return {
      key: item.key,
      bytes: item.bytes,
      offset: end - encoded.length,
      length: encoded.length,
      unsaved: undefined,
    };
  };
  return { root: root && save(root), nodes };
}

function encodeNode({ isLeaf, items }: TreeNode): Buffer {
  writer.byte(isLeaf ? 1 : 0);
  let previous = "";
  for (const { key, bytes, offset, length } of items) {
    let shared = 0;
    while (shared < previous.length && previous.charCodeAt(shared) === key.charCodeAt(shared)) shared++;
    writer.varint(shared);
    writer.text(key.slice(shared));
    writer.varint(bytes);
    writer.varint(offset);
    writer.varint(length);
    previous = key;
  }
  return withChecksum(writer.finish());
}

function decodeNode(encoded: Buffer): TreeNode {
  const reader = new ByteReader(encoded);
  const isLeaf = reader.byte() === 1;
  const items: Item[] = [];
  let key = "";
  while (reader.remaining > 0) {
    key = key.slice(0, reader.varint()) + reader.name();
    items.push({ key, bytes: reader.varint(), offset: reader.varint(), length: reader.varint(), unsaved: undefined });
  }
  return { isLeaf, items };
}
