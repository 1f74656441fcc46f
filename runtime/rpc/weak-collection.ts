/** A set that does not keep its items alive and, unlike a `WeakSet`, can be iterated. */
export class WeakCollection<Item extends object> {
  readonly #known = new WeakSet<Item>();
  readonly #references = new Set<WeakRef<Item>>();

  /** `onEmpty` is called when the last item has been collected. */
  constructor(private readonly onEmpty?: () => void) {}

  add(item: Item): void {
    if (this.#known.has(item)) return;
    const reference = new WeakRef(item);
    this.#known.add(item);
    this.#references.add(reference);
    collected.register(item, this.#forgetting(reference));
  }

  *[Symbol.iterator](): Generator<Item, void> {
    for (const reference of this.#references) {
      const item = reference.deref();
      if (item) yield item;
    }
  }

  /** The closure is made apart from `add`, so that its scope cannot hold the item. */
  #forgetting(reference: WeakRef<Item>): () => void {
    return () => {
      this.#references.delete(reference);
      if (this.#references.size === 0) this.onEmpty?.();
    };
  }
}

const collected = new FinalizationRegistry<() => void>((forget) => forget());
