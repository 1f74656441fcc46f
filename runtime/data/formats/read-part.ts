import type { ColumnType } from "../../contracts/options/types";
import { readArrow } from "./arrow/arrow-reader";
import { castValue, notOfType } from "./cell-values";
import { readCsv } from "./csv/csv-reader";
import { readRange } from "./input-files";
import { readJson } from "./json/json-reader";
import { readParquet } from "./parquet/parquet-reader";
import type { RowSink, TableContent, TextContent } from "./part";
import { decodeLines } from "./text/text-stream";

/** Reads the rows of one part of a file. */
export async function readPart(content: TextContent | TableContent, sink: RowSink): Promise<void> {
  const { file, options } = content;
  const typed = typeof options.types === "object" ? casting(sink, Object.entries(options.types)) : sink;
  if (content.kind !== "text") return (content.kind === "parquet" ? readParquet : readArrow)(content, typed);

  const { bytes, layout, line } = content;
  const buffer =
    "start" in bytes ? await readRange(file, bytes) : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const text = decodeLines(buffer, content, () =>
    sink.warn(
      "encoding",
      `${file.name} is not UTF-8, and was read as Windows-1252. If its letters look wrong, name its "encoding".`,
    ),
  );
  if (layout.format === "csv") return readCsv(text, content, layout, sink);
  if (layout.format !== "text") return readJson(text, content, typed);
  const lines = text.split(/\r\n?|\n/);
  if (lines.at(-1) === "") lines.pop();
  lines.forEach(
    (each, index) => (options.keepBlankLines || each.trim() !== "") && typed.row({ text: each }, line + index),
  );
}

function casting(sink: RowSink, types: readonly [string, ColumnType][]): RowSink {
  let isStopped = false;
  return {
    ...sink,
    row(given, position) {
      if (isStopped) return;
      if (typeof given !== "object" || given === null || Array.isArray(given)) return sink.row(given, position);
      const row: Record<string, unknown> = { ...given };
      for (const [name, type] of types) {
        const value = Object.hasOwn(row, name) ? row[name] : null;
        if (value === null || (row[name] = castValue(value, type)) !== undefined) continue;
        isStopped = !sink.broken(given, position, `${notOfType(value, name, type)}.`);
        return;
      }
      sink.row(row, position);
    },
  };
}
