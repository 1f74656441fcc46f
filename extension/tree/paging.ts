import type { Row } from "./row";

const PAGE_ROWS = 100;

/** Which of many things the tree shows: those that match the filter, a page at a time. Rows are made only for those. */
export class Paging {
  filter = "";
  readonly #limits = new Map<string, number>();

  /** Whether each word of the filter is in one of these texts. */
  matches(...texts: (string | null)[]): boolean {
    if (this.filter === "") return true;
    const all = texts.join(" ").toLowerCase();
    return this.filter
      .toLowerCase()
      .split(/\s+/)
      .every((word) => all.includes(word));
  }

  /** The rows of the first items of the list `id`, and one for the rest. */
  page<T>(id: string, items: readonly T[], rowOf: (item: T) => Row): Row[] {
    const limit = this.#limits.get(id) ?? PAGE_ROWS;
    const rows = items.slice(0, limit).map((item) => rowOf(item));
    if (items.length <= limit) return rows;
    const more: Row = {
      ...{
        id: `more/${id}`,
        subject: { kind: "more", list: id },
        context: "more",
        command: "troupe.showMore",
        tone: "more",
      },
      ...{ label: `${(items.length - limit).toLocaleString("en-US")} more`, description: "" },
      details: ["Click for the next ones, or filter the tree."],
    };
    return [...rows, more];
  }

  extend(id: string): void {
    this.#limits.set(id, 2 * (this.#limits.get(id) ?? PAGE_ROWS));
  }
}
