import type { FileInput, Part, RowSink, TextContent } from "../part";
import { LINE_BREAK, partText } from "./part-text";
import { TextCutter } from "./text-cutter";
import { textParts } from "./text-parts";

export async function* plainTextParts(input: FileInput): AsyncGenerator<Part> {
  const cutter = await TextCutter.open(input);
  try {
    yield* textParts(cutter, input, { layout: { format: "text" }, framing: {} });
  } finally {
    cutter.close();
  }
}

/** Makes a row `{ text }` of each line. */
export async function readPlainText(content: TextContent, sink: RowSink): Promise<void> {
  const lines = (await partText(content, sink)).split(LINE_BREAK);
  if (lines.at(-1) === "") lines.pop();
  lines.forEach((text, index) => {
    if (content.options.keepBlankLines || text.trim() !== "") sink.row({ text }, content.line + index);
  });
}
