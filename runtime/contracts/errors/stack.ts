import { isAbsolute, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf } from "../../base/thrown";
import { type SourceLocation, TroupeError } from "./errors";

const FRAME = /^\s+at (async )?(?:(.*?) \()?(.+?):(\d+):(\d+)\)?$/;

export interface StackFrame extends SourceLocation {
  readonly name: string;
  /** Whether it was waiting at an `await`. */
  readonly isAsync: boolean;
}

/** The frames of a stack that lie in the user's own source. */
export function framesOf(stack: string): StackFrame[] {
  return stack.split("\n").flatMap((text) => {
    const [, waiting, name = "(anonymous)", place = "", line, column] =
      (text.length < 2000 ? FRAME.exec(text) : null) ?? [];
    const file = pathOf(place);
    const isUsers = isAbsolute(file) && !file.startsWith(__dirname + sep) && !/[\\/]node_modules[\\/]/.test(file);
    return isUsers ? { name, file, line: Number(line), column: Number(column), isAsync: waiting !== undefined } : [];
  });
}

/** The first frame of an error's stack that lies in the user's own source. */
export function locationOf(error: unknown): SourceLocation | undefined {
  if (error instanceof TroupeError && typeof error.location?.file === "string") return error.location;
  const [frame] = framesOf(error instanceof Error && typeof error.stack === "string" ? error.stack : "");
  return frame && { file: frame.file, line: frame.line, column: frame.column };
}

/** A stack is any text that user code cares to put there. */
function pathOf(place: string): string {
  try {
    return place.startsWith("file://") ? fileURLToPath(place) : place;
  } catch {
    return "";
  }
}

/** `src/a.ts:3:9`, relative to `root` where the file lies under it. */
export function formatLocation({ file, line, column }: SourceLocation, root: string): string {
  return `${displayPath(file, root)}:${line}:${column}`;
}

export function displayPath(file: string, root: string): string {
  const path = isAbsolute(file) ? relative(root, file) : file;
  return path.startsWith(`..${sep}`) || isAbsolute(path) ? file : path.replaceAll(sep, "/");
}

/** One sentence on something that user code threw: `TypeError: bad input (src/a.ts:3:9)`. */
export function describeThrown(error: unknown, root: string): string {
  const text = error instanceof Error ? `${error.name}: ${error.message}` : messageOf(error);
  const location = locationOf(error);
  return location ? `${text} (${formatLocation(location, root)})` : text;
}

/** Drops the frames of Troupe's own host, and of Node beneath it, from the end of an error's stack. */
export function trimHostFrames(error: unknown): void {
  if (!(error instanceof Error) || typeof error.stack !== "string") return;
  const lines = error.stack.split("\n");
  const isHost = (line: string): boolean =>
    /^\s+at /.test(line) && (line.includes(__dirname + sep) || /[ (]node:|<anonymous>\)?$/.test(line));
  while (isHost(lines.at(-1) ?? "")) lines.pop();
  // A frozen error keeps its stack.
  Reflect.set(error, "stack", lines.join("\n"));
}
