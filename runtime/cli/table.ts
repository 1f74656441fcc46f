import stringWidth from "string-width";
import { plainText } from "../base/terminal-text";
import { isTrouble, type ShownState, toneOf } from "../views/states";
import { type Colour, paint } from "./output";

export type TableRow = readonly [name: string, state: ShownState | "", ...others: (string | number)[]];

const STATE_COLUMN = 1;

/** Lays rows out in columns, with each state in its colour. The text is empty if there are no rows. */
export function table(headings: readonly string[], rows: readonly TableRow[]): string {
  if (rows.length === 0) return "";
  const texts = rows.map((row) => row.map((cell) => plainText(String(cell))));
  const widths = headings.map((heading, column) =>
    texts.reduce((most, row) => Math.max(most, stringWidth(row[column] ?? "")), stringWidth(heading)),
  );
  const line = (cells: readonly string[], painted: (text: string, column: number) => string): string => {
    const padded = cells.map((text, column) => {
      const padding = " ".repeat((widths[column] ?? 0) - stringWidth(text));
      return painted(text, column) + padding;
    });
    return padded.join("  ").trimEnd();
  };
  const paintState = (text: string, column: number): string =>
    column === STATE_COLUMN ? paint(colourOf(text as ShownState), text) : text;
  const head = line(headings, (text) => paint("bold", text));
  return [head, ...texts.map((cells) => line(cells, paintState))].join("\n");
}

function colourOf(state: ShownState): Colour {
  if (toneOf(state) === "good") return "green";
  return isTrouble(state) ? "red" : "yellow";
}
