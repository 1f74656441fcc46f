import type { Item, TreeNode, TreeNodes } from "./tree-nodes";

/** The keys from `start` up to, and not including, `end`. */
export interface KeyRange {
  readonly start: string;
  readonly end: string;
}

/** Puts an item at a key, or without one removes the key. */
export interface Edit {
  readonly key: string;
  readonly item: Item | undefined;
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

  /** Of several edits of one key, the last counts. Each node is copied once, however many of the edits it gets. */
  withEdits(edits: readonly Edit[]): Tree {
    if (edits.length === 0) return this;
    const sorted = edits.toSorted(byKey).filter(({ key }, index, all) => key !== all[index + 1]?.key);
    if (this.root) return this.#withTops(this.#edit(this.root, sorted));
    return this.#withTops(this.#split(true, editedLeaf([], sorted)));
  }

  /** However wide the range is, this reads only the nodes at its two ends. */
  without(range: KeyRange): Tree {
    return this.root ? this.#withTops(this.#remove(this.root, range)) : this;
  }

  /** Gives the tree in which `items` take the place of the root. It grows or shrinks until it has one root. */
  #withTops(items: readonly Item[]): Tree {
    if (items.length > 1) return this.#withTops(this.#split(false, items));
    const [root] = items;
    const node = root?.unsaved;
    return node && !node.isLeaf && node.items.length === 1 ? this.#withTops(node.items) : this.withRoot(root);
  }

  *#within(parent: Item, range: KeyRange, isReversed: boolean): Generator<Item> {
    const node = this.nodes.childOf(parent);
    const { from, to } = spanOf(node, range);
    const items = node.items.slice(from, to);
    if (isReversed) items.reverse();
    if (node.isLeaf) yield* items;
    else for (const item of items) yield* this.#within(item, range, isReversed);
  }

  /** Gives the items that take the place of `parent`. The edits are sorted. */
  #edit(parent: Item, edits: readonly Edit[]): Item[] {
    const { isLeaf, items } = this.nodes.childOf(parent);
    const edited = isLeaf ? editedLeaf(items, edits) : this.#editedChildren(items, edits);
    return this.#replacing(parent, items, { isLeaf, items: edited });
  }

  #editedChildren(children: readonly Item[], edits: readonly Edit[]): Item[] {
    const edited: Item[] = [];
    let from = 0;
    for (const [index, child] of children.entries()) {
      const next = children[index + 1];
      const edit = edits[from];
      if (!edit || (next && edit.key >= next.key)) {
        edited.push(child);
        continue;
      }
      const to = next ? countBelow(edits, next.key) : edits.length;
      for (const item of this.#edit(child, edits.slice(from, to))) edited.push(item);
      from = to;
    }
    return edited;
  }

  /** Gives the items that take the place of `parent`. */
  #remove(parent: Item, range: KeyRange): Item[] {
    const node = this.nodes.childOf(parent);
    const { isLeaf, items } = node;
    const { from, to } = spanOf(node, range);
    const affected = items.slice(from, to);
    // The children between the first and the last lie wholly in the range.
    const ends = affected.filter((_, index) => index === 0 || index === affected.length - 1);
    const remains = isLeaf ? [] : ends.flatMap((child) => this.#remove(child, range));
    return this.#replacing(parent, items, { isLeaf, items: items.toSpliced(from, affected.length, ...remains) });
  }

  /** Gives `parent` itself if its items are still `oldItems`, so that it is not stored again. */
  #replacing(parent: Item, oldItems: readonly Item[], { isLeaf, items }: TreeNode): Item[] {
    const isSame = items.length === oldItems.length && items.every((item, index) => item === oldItems[index]);
    return isSame ? [parent] : this.#split(isLeaf, items);
  }

  /** Puts the items in as many nodes as they need, and gives an item for each node. */
  #split(isLeaf: boolean, items: readonly Item[]): Item[] {
    if (items.length === 0) return [];
    if (!this.#isOverfull(items)) return [itemFor({ isLeaf, items })];
    const half = Math.ceil(items.length / 2);
    return [...this.#split(isLeaf, items.slice(0, half)), ...this.#split(isLeaf, items.slice(half))];
  }

  #isOverfull(items: readonly Item[]): boolean {
    if (items.length > this.maxItems) return true;
    let characters = 0;
    for (const { key } of items) characters += key.length;
    return characters > MAX_KEY_CHARACTERS && items.length >= MIN_SPLIT_ITEMS;
  }
}

function byKey(a: Edit, b: Edit): number {
  if (a.key === b.key) return 0;
  return a.key < b.key ? -1 : 1;
}

/** Merges sorted edits into the items of a leaf. */
function editedLeaf(items: readonly Item[], edits: readonly Edit[]): Item[] {
  const edited: Item[] = [];
  let index = 0;
  for (const { key, item } of edits) {
    const below = countBelow(items, key);
    while (index < below) edited.push(items[index++] as Item);
    if (items[index]?.key === key) index++;
    if (item) edited.push(item);
  }
  return edited.concat(items.slice(index));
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

function countBelow(items: readonly (Item | Edit)[], key: string): number {
  let low = 0;
  let high = items.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((items[middle] as Item | Edit).key < key) low = middle + 1;
    else high = middle;
  }
  return low;
}
