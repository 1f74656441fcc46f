import { troupeError } from "../../../runtime/contracts/errors/errors";
import type { ReadOptions } from "../../../runtime/contracts/options/types";

/** The flags that give these options to a command that reads a file. */
export function readFlags(options: ReadOptions): string[] {
  const { quotes, header, keepBlankLines, columns, nullValues, types } = options;
  const typePairs = typeof types === "object" ? Object.entries(types).map((pair) => pair.join("=")) : undefined;
  const values = {
    "on-error": options.onError,
    format: options.format,
    encoding: options.encoding,
    delimiter: options.delimiter,
    decimal: options.decimal,
    "skip-lines": options.skipLines,
    timestamps: options.timestamps,
    columns: commaList("columns", columns),
    "null-values": commaList("nullValues", nullValues),
    types: types === "text" ? types : commaList("types", typePairs),
  };
  const flags = Object.entries(values).flatMap(([flag, value]) => (value === undefined ? [] : `--${flag}=${value}`));
  if (quotes === false) flags.push("--no-quotes");
  if (header !== undefined) flags.push(header ? "--header" : "--no-header");
  if (keepBlankLines) flags.push("--keep-blank-lines");
  return flags;
}

function commaList(option: string, items: readonly string[] | undefined): string | undefined {
  const withComma = items?.find((item) => item.includes(","));
  if (withComma !== undefined) {
    const message = `In the option ${option}, "${withComma}" has a comma, which only a program can pass. Read the file with troupe.data.read().`;
    throw troupeError("INVALID_ARGUMENT", message);
  }
  return items?.length ? items.join(",") : undefined;
}
