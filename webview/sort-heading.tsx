import type { JSX } from "preact";
import type { SortOrder } from "../runtime/contracts/dashboard/tables";

interface SortHeadingProps {
  readonly column: { readonly key: string; readonly title: string };
  readonly class: string | undefined;
  readonly order: SortOrder;
  readonly sort: (order: SortOrder) => void;
  /** A word in small print above the title, on what kind of column it is. */
  readonly above?: string | undefined;
}

/** The heading of a column. A click sorts by that column, and a second click reverses. */
export function SortHeading({
  column: { key, title },
  class: className,
  order,
  sort,
  above,
}: SortHeadingProps): JSX.Element {
  return (
    <th scope="col" class={className} aria-sort={ariaSort(key, order)}>
      {above && <span class="source">{above}</span>}
      <button onClick={() => sort({ key, sign: key === order.key ? -order.sign : 1 })}>{title}</button>
    </th>
  );
}

function ariaSort(key: string, order: SortOrder): "none" | "ascending" | "descending" {
  if (key !== order.key) return "none";
  return order.sign > 0 ? "ascending" : "descending";
}
