import { createHash } from "node:crypto";
import { edgesOf } from "../input-files";
import type { FileInput, Part, TextContent, TextLayout } from "../part";
import type { Framing, TextCutter } from "./text-cutter";

/** What a text format has found out from the start of a file. */
export interface TextStructure {
  readonly layout: TextLayout;
  readonly framing: Framing;
  /** Is asked after each cut, for the part's `isLast`. */
  readonly isLast?: () => Promise<boolean>;
}

/** Cuts what is left of a text file into parts. */
export async function* textParts(
  cutter: TextCutter,
  { file, options, nextSize }: FileInput,
  { layout, framing, isLast }: TextStructure,
): AsyncGenerator<Part & { readonly content: TextContent }> {
  const { stream } = cutter;
  // The same bytes make other rows under other settings. `onError` is left out so that a write may resume with "skip".
  const settings = JSON.stringify([layout, { ...options, onError: undefined }]);
  for (;;) {
    const size = nextSize();
    const cut = await cutter.next(framing, size);
    if (!cut) return;
    const { bytes, start, line, records } = cut;
    stream.noteEncoding(bytes);
    const content: TextContent = {
      kind: "text",
      file,
      options,
      layout,
      line,
      encoding: stream.encoding,
      bytes: stream.isVerbatim ? { start, end: start + bytes.length, edges: edgesOf(bytes) } : bytes,
      isLast: (await isLast?.()) ?? false,
    };
    const digest = (): string => createHash("sha1").update(settings).update(bytes).digest("base64");
    yield { content, records, recut: size, digest, progress: stream.fileBytesTaken / file.size };
  }
}
