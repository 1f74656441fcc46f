import { formatNumber } from "../../runtime/base/words";
import type { Row } from "./row";

const PAGE_ROWS = 100;

/** Picks the items that are shown although they belong on a later page: the pinned one, and up to a page of urgent ones. */
interface Extras<T> {
  readonly idOf: (item: T) => string;
  readonly isUrgent: (id: string) => boolean;
}

/**
 * Decides which of many things the tree shows: the things that match the filter, a page at a time. Rows are made only
 * for what is shown.
 */
export class Paging {
  filter = "";
  /** The id of a row that is shown whatever page it is on. */
  pinned = "";
  /** How many rows are shown of each list that the user has extended, by the list's id. */
  readonly #limits = new Map<string, number>();

  constructor(private readonly pageRows = PAGE_ROWS) {}

  /** Whether each word of the filter is in one of these texts. */
  matches(...texts: (string | null)[]): boolean {
    if (this.filter === "") return true;
    const all = texts.join(" ").toLowerCase();
    const words = this.filter.toLowerCase().split(/\s+/);
    return words.every((word) => all.includes(word));
  }

  /** The rows of the first items of the list `id`, and a "more" row that stands for the rest. */
  page<T>(id: string, items: readonly T[], rowOf: (item: T) => Row, extras?: Extras<T>): Row[] {
    const limit = this.#limits.get(id) ?? this.pageRows;
    const later = extras ? items.slice(limit) : [];
    const urgent = later.filter((item) => extras?.isUrgent(extras.idOf(item))).slice(0, this.pageRows);
    const pinned = later.filter((item) => extras?.idOf(item) === this.pinned);
    const rows = [...items.slice(0, limit), ...new Set([...urgent, ...pinned])].map((item) => rowOf(item));
    if (items.length === rows.length) return rows;
    const more: Row = {
      id: `more/${id}`,
      subject: { kind: "more", list: id },
      context: "more",
      command: "troupe.showMore",
      icon: "more",
      label: `${formatNumber(items.length - rows.length)} more`,
      description: "",
      details: ["Click for the next ones, or filter the tree."],
    };
    return [...rows, more];
  }

  extend(id: string): void {
    this.#limits.set(id, 2 * (this.#limits.get(id) ?? this.pageRows));
  }
}
