import type { Item, TreeNode, TreeNodes } from "./tree-nodes";

/** The keys from `start` up to, and not including, `end`. */
export interface KeyRange {
  readonly start: string;
  readonly end: string;
}

/** A node is split above this many characters of keys, so that long keys do not make every write long. */
const MAX_KEY_CHARACTERS = 4096;
/** However long its keys are, a node is not split below this size, or the tree would grow too tall. */
const MIN_SPLIT_ITEMS = 8;

/**
 * A B+ tree that is never changed in place. A change gives a new tree that shares all other nodes with the old, so a
 * commit that fails has nothing to undo, and the nodes in a file stay valid for as long as the file lasts.
 *
 * A removal takes the items out and drops the nodes that become empty, so no search has to pass over what was removed.
 * Nodes that become sparse are not joined, since a compaction builds the tree anew.
 */
export class Tree {
  constructor(
    private readonly nodes: TreeNodes,
    private readonly maxItems: number,
    readonly root: Item | undefined,
  ) {}

  withRoot(root: Item | undefined): Tree {
    return new Tree(this.nodes, this.maxItems, root);
  }

  find(key: string): Item | undefined {
    let item = this.root;
    while (item) {
      const { isLeaf, items } = this.nodes.childOf(item);
      const index = countBelow(items, key);
      if (isLeaf) return items[index]?.key === key ? items[index] : undefined;
      item = items[childIndex(items, index, key)];
    }
    return undefined;
  }

  /** Reads nodes only as the iteration reaches them. */
  *within(range: KeyRange, isReversed = false): Generator<Item> {
    if (this.root) yield* this.#within(this.root, range, isReversed);
  }

  /** Removes a range, and puts `added` in its place. However wide the range is, this reads only the nodes at its two ends. */
  replace(range: KeyRange, added?: Item): Tree {
    if (!this.root) return added ? this.withRoot(itemFor({ isLeaf: true, items: [added] })) : this;
    const tops = this.#replace(this.root, range, added);
    let root = tops.length > 1 ? itemFor({ isLeaf: false, items: tops }) : tops[0];
    while (root?.unsaved?.isLeaf === false && root.unsaved.items.length === 1) root = root.unsaved.items[0];
    return root === this.root ? this : this.withRoot(root);
  }

  *#within(parent: Item, range: KeyRange, isReversed: boolean): Generator<Item> {
    const node = this.nodes.childOf(parent);
    const { from, to } = spanOf(node, range);
    const items = node.items.slice(from, to);
    if (isReversed) items.reverse();
    if (node.isLeaf) yield* items;
    else for (const item of items) yield* this.#within(item, range, isReversed);
  }

  /** Gives the items that take the place of `parent`: none, one or two. */
  #replace(parent: Item, range: KeyRange, added: Item | undefined): Item[] {
    const node = this.nodes.childOf(parent);
    const { isLeaf, items } = node;
    const { from, to } = spanOf(node, range);
    if (isLeaf) {
      if (added) return this.#split(isLeaf, items.toSpliced(from, to - from, added));
      return from === to ? [parent] : this.#split(isLeaf, items.toSpliced(from, to - from));
    }

    const first = items[from] as Item;
    const children = this.#replace(first, range, added);
    const count = Math.max(1, to - from);
    if (count > 1) children.push(...this.#replace(items[to - 1] as Item, range, undefined));
    else if (children[0] === first) return [parent];
    return this.#split(isLeaf, items.toSpliced(from, count, ...children));
  }

  #split(isLeaf: boolean, items: readonly Item[]): Item[] {
    if (items.length === 0) return [];
    let characters = 0;
    for (const { key } of items) characters += key.length;
    const isFull = items.length > this.maxItems || (characters > MAX_KEY_CHARACTERS && items.length >= MIN_SPLIT_ITEMS);
    if (!isFull) return [itemFor({ isLeaf, items })];
    const half = Math.ceil(items.length / 2);
    return [itemFor({ isLeaf, items: items.slice(0, half) }), itemFor({ isLeaf, items: items.slice(half) })];
  }
}

function itemFor(node: TreeNode): Item {
  let bytes = 0;
  for (const item of node.items) bytes += item.bytes;
  return { key: (node.items[0] as Item).key, bytes, offset: 0, length: 0, unsaved: node };
}

/** The indexes of the items that are in the range, or whose children may hold a part of it. `to` is exclusive. */
function spanOf({ isLeaf, items }: TreeNode, { start, end }: KeyRange): { from: number; to: number } {
  const index = countBelow(items, start);
  return { from: isLeaf ? index : childIndex(items, index, start), to: countBelow(items, end) };
}

/** The child in which `key` is or would be put, given that `below` of the children begin below it. */
function childIndex(items: readonly Item[], below: number, key: string): number {
  return items[below]?.key === key ? below : Math.max(0, below - 1);
}

function countBelow(items: readonly Item[], key: string): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((items[middle] as Item).key < key) low = middle + 1;
    else high = middle;
  }
  return low;
}
