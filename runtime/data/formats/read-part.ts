import type { ColumnType } from "../../contracts/options/types";
import { castValue, notOfType } from "./cell-values";
import { type Format, FORMATS } from "./formats";
import type { FileContent, RowSink } from "./part";

/** Reads the rows of one part of a file. */
export function readPart(content: FileContent, sink: RowSink): Promise<void> {
  const format: Format = FORMATS[content.kind === "text" ? content.layout.format : content.kind];
  const { types } = content.options;
  const needsCasts = typeof types === "object" && !format.appliesTypes;
  return format.read(content, needsCasts ? castingSink(sink, Object.entries(types)) : sink);
}

/** Casts the named columns of each row before `sink` gets it. A row with a value that cannot be cast is broken. */
function castingSink(sink: RowSink, types: readonly [string, ColumnType][]): RowSink {
  // `row` cannot tell the reader to stop, so the rows that follow a fatal one are dropped here.
  let isStopped = false;
  return {
    ...sink,
    row(given, position) {
      if (isStopped) return;
      if (typeof given !== "object" || given === null || Array.isArray(given)) return sink.row(given, position);
      const row: Record<string, unknown> = { ...given };
      for (const [name, type] of types) {
        const value = Object.hasOwn(row, name) ? row[name] : null;
        if (value === null) continue;
        row[name] = castValue(value, type);
        if (row[name] === undefined) {
          isStopped = !sink.broken(given, position, `${notOfType(value, name, type)}.`);
          return;
        }
      }
      sink.row(row, position);
    },
  };
}
