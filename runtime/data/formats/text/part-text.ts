import { decodeLines } from "../../../base/text";
import { readRange } from "../input-files";
import { badData, type RowSink, type TextContent } from "../part";

export const LINE_BREAK = /\r\n?|\n/;

/** The text of one part, which is read from the file unless the part carries its bytes. */
export async function partText(content: TextContent, sink: RowSink): Promise<string> {
  const { file, bytes } = content;
  const buffer =
    "start" in bytes ? await readRange(file, bytes) : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return linesText(buffer, content, sink);
}

/** The text of whole lines that begin at `line`. `sink` is warned if their encoding had to be guessed. */
export function linesText(
  bytes: Buffer,
  { file, line, encoding }: Pick<TextContent, "file" | "line" | "encoding">,
  sink?: RowSink,
): string {
  const decoded = decodeLines(bytes, encoding);
  if ("faultyLine" in decoded) {
    const problem = 'this line is not UTF-8, as the rest of the file is. Mend it, or name the file\'s "encoding".';
    throw badData(file, line + decoded.faultyLine, problem);
  }
  if (decoded.isGuess) {
    sink?.warn(
      "encoding",
      `${file.name} is not UTF-8, and was read as Windows-1252. If its letters look wrong, name its "encoding".`,
    );
  }
  return decoded.text;
}
