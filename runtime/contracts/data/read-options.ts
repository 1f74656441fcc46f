import * as z from "zod/mini";
import { option, optionSet, typed } from "../options/option-set";
import { anyWholeNumber, oneOf, trueOrFalse } from "../options/schemas";
import { delimiter, errorOptions } from "./options";

export const columnType = typed("ColumnType", oneOf("text", "number", "bigint", "boolean", "date"));
export const inputFormat = typed("InputFormat", oneOf("csv", "tsv", "jsonl", "json", "parquet", "arrow", "text"));

const areTexts = (value: unknown): boolean => Array.isArray(value) && value.every((item) => typeof item === "string");
const texts = typed("string[]", z.custom<string[]>(areTexts, { error: "must be an array of strings" }));

const notEncoding = { error: 'must be the label of an encoding, such as "utf-8", "windows-1250" or "shift_jis"' };
const encoding = z.string(notEncoding).check(z.refine(isEncoding, notEncoding));

// A record schema would drop a column that is named "__proto__".
const columnTypes = typed(
  'Record<string, ColumnType> | "text"',
  z.custom<Record<string, z.output<typeof columnType>> | "text">(areColumnTypes, {
    error: 'must be "text", or an object in which each column is "text", "number", "bigint", "boolean" or "date"',
  }),
);

export const readOptions = optionSet({
  name: "ReadOptions",
  description: "Each of these overrides a guess.",
  extends: [errorOptions.pick("onError")],
  options: {
    format: option(inputFormat, "The files' format.", { note: "by each file's extension" }),
    encoding: option(encoding, "A label that `TextDecoder` knows.", {
      note: "UTF-8, UTF-16 or Windows-1252, whichever fits",
    }),
    delimiter: option(delimiter, "CSV: the character between cells.", {
      note: "a comma, semicolon, tab or `|`, whichever fits",
    }),
    quotes: option(trueOrFalse, "CSV: `false` makes every quote ordinary text, as in many TSV files.", {
      default: true,
    }),
    decimal: option(oneOf(".", ","), "CSV: the decimal mark.", { note: "whichever each column uses" }),
    header: option(trueOrFalse, "CSV: whether there is a line of column names.", {
      note: "true, but a first line of only numbers is refused as ambiguous",
    }),
    columns: option(texts, "CSV: the columns' names, in place of the header's."),
    skipLines: option(anyWholeNumber(0), "CSV: how many lines stand above the header.", {
      note: "those that look like a title",
    }),
    nullValues: option(texts, 'CSV: what stands for a missing value besides an empty cell, such as `["NA"]`.'),
    types: option(
      columnTypes,
      'The types of columns by name, or `"text"` to leave every cell of a CSV file as typed.',
      {
        note: "inferred",
      },
    ),
    keepBlankLines: option(trueOrFalse, "CSV and text: whether an empty line is a row.", { default: false }),
    timestamps: option(
      oneOf("date", "text"),
      'Parquet and Arrow: `"text"` gives ISO 8601, which keeps microseconds and nanoseconds.',
      { default: "date" },
    ),
  },
});

function areColumnTypes(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return value === "text";
  return Object.values(value).every((type) => columnType.safeParse(type).success);
}

function isEncoding(label: string): boolean {
  try {
    new TextDecoder(label);
    return true;
  } catch {
    return false;
  }
}
