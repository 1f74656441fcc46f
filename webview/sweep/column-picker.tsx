import type { JSX } from "preact";
import type { Column } from "../../runtime/views/job-table/columns";

interface ColumnPickerProps {
  readonly label: string;
  readonly columns: readonly Column[];
  readonly chosen: Column;
  readonly choose: (key: string) => void;
}

export function ColumnPicker({ label, columns, chosen, choose }: ColumnPickerProps): JSX.Element {
  const id = `pick-${label}`;
  return (
    <>
      <label for={id}>{label}</label>
      <select id={id} value={chosen.key} onChange={({ currentTarget }) => choose(currentTarget.value)}>
        {columns.map(({ key, name }) => (
          <option key={key} value={key}>
            {name}
          </option>
        ))}
      </select>
    </>
  );
}

/** The first of the wanted columns that this sweep has, or else its first column. `columns` must not be empty. */
export function chosenAmong(columns: readonly Column[], ...wantedKeys: string[]): Column {
  const wanted = wantedKeys.flatMap((key) => columns.filter((column) => column.key === key));
  return [...wanted, ...columns][0] as Column;
}
