import { didYouMean } from "../../base/nearest";
import { type Case, type FieldPlace, type FieldSource, type JobTableRow, placeOf } from "../../contracts/jobs/table";

export interface Column {
  /** The `fieldKey` of the column's values, or "id", "state" or "error". */
  readonly key: string;
  readonly source: FieldSource | "job";
  /** The shortest name that no other column has. */
  readonly name: string;
  /** The name with its source in front, such as `result.loss`, which stands for the column whatever else the table holds. */
  readonly fullName: string;
}

export const ID_COLUMN: Column = { key: "id", source: "job", name: "id", fullName: "job.id" };
export const STATE_COLUMN: Column = { key: "state", source: "job", name: "state", fullName: "job.state" };

/** A name that two sources share goes to the earlier one, so no result or metric ever renames an argument. */
const SOURCES: readonly FieldSource[] = ["args", "result", "metrics"];

/** The columns of all the cases together. They are named once for the table, so a name means the same in every row. */
export function columnsOf(cases: readonly Case[]): Column[] {
  const keys = new Set<string>();
  for (const { fields } of cases) {
    for (const key in fields) keys.add(key);
  }
  const places = [...keys].map((key) => ({ key, ...placeOf(key) }));
  const taken = new Set([ID_COLUMN.name, STATE_COLUMN.name]);
  const columns = [ID_COLUMN, STATE_COLUMN];
  for (const source of SOURCES) {
    const own = places.filter((place) => place.source === source);
    const shared = repeated(own.map(bareName));
    for (const place of own) {
      const usual = shared.has(bareName(place)) ? nameWithParameter(place) : bareName(place);
      const fullName = source === "result" && place.path.length === 0 ? "job.result" : `${source}.${usual}`;
      columns.push({ key: place.key, source, name: claim(taken, usual, fullName), fullName });
    }
  }
  // The user's own `error` keeps its name, which would otherwise change when the first job fails.
  if (cases.some(({ error }) => error)) {
    columns.push({ key: "error", source: "job", name: claim(taken, "error", "job.error"), fullName: "job.error" });
  }
  return columns;
}

/** Gives `undefined` if the case has no value in the column. */
export function valueIn<Value>(row: Case<Value>, { key }: Pick<Column, "key">): Value | string | undefined {
  if (key === "id" || key === "state") return row[key];
  return key === "error" ? row.error || undefined : row.fields[key];
}

/** The case as one flat object, without the columns in which it has no value. */
export function flatRow(row: Case, columns: readonly Column[]): JobTableRow {
  const entries = columns.map((column) => [column.name, valueIn(row, column)]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as JobTableRow;
}

export function findColumn(columns: readonly Column[], name: string): Column | undefined {
  return columns.find((column) => column.name === name) ?? columns.find((column) => column.fullName === name);
}

export function describeUnknownColumn(columns: readonly Column[], name: string): string {
  const names = columns.map((column) => column.name);
  return `There is no column "${name}".${didYouMean(name, names)} The columns are: ${names.join(", ")}.`;
}

function bareName({ source, parameter, path }: FieldPlace): string {
  return path.join(".") || parameter || source;
}

function nameWithParameter(place: FieldPlace): string {
  return place.parameter ? [place.parameter, ...place.path].join(".") : bareName(place);
}

function repeated(names: readonly string[]): Set<string> {
  const seen = new Set<string>();
  const again = new Set<string>();
  for (const name of names) (seen.has(name) ? again : seen).add(name);
  return again;
}

/** Keys may have dots of their own, so even a full name can be taken. It then gets a number. */
function claim(taken: Set<string>, usual: string, fullName: string): string {
  let name = taken.has(usual) ? fullName : usual;
  for (let number = 2; taken.has(name); number++) name = `${fullName}#${number}`;
  taken.add(name);
  return name;
}
