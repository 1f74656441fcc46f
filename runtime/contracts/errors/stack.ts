import { isAbsolute, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf } from "../../base/thrown";
import { type Explanation, type SourceLocation, TroupeError } from "./errors";
import { explanationOf } from "./explanation";

const FRAME = /^\s+at (async )?(?:(.*?) \()?(.+?):(\d+):(\d+)\)?$/;
/** A longer line is no real frame, and could make the pattern above very slow. */
const MAX_FRAME_LENGTH = 2000;

export interface StackFrame extends SourceLocation {
  readonly name: string;
  /** Whether the function was waiting at an `await`. */
  readonly isAsync: boolean;
}

/** The frames of a stack that lie in the user's own source. */
export function framesOf(stack: string): StackFrame[] {
  return stack.split("\n").flatMap((line) => {
    const frame = parseFrame(line);
    return frame && isUsersFile(frame.file) ? frame : [];
  });
}

function parseFrame(text: string): StackFrame | undefined {
  const match = text.length < MAX_FRAME_LENGTH ? FRAME.exec(text) : null;
  if (!match) return undefined;
  const [, async, name = "(anonymous)", place = "", line, column] = match;
  return { name, file: pathOf(place), line: Number(line), column: Number(column), isAsync: async !== undefined };
}

/** All of Troupe's own programs lie in one folder, which is the folder of the file that is running. */
function isUsersFile(file: string): boolean {
  return isAbsolute(file) && !file.startsWith(__dirname + sep) && !/[\\/]node_modules[\\/]/.test(file);
}

/** The first frame of an error's stack that lies in the user's own source. */
export function locationOf(error: unknown): SourceLocation | undefined {
  if (error instanceof TroupeError && typeof error.location?.file === "string") return error.location;
  const [frame] = framesOf(error instanceof Error && typeof error.stack === "string" ? error.stack : "");
  return frame && { file: frame.file, line: frame.line, column: frame.column };
}

/** User code can put any text into a stack, so a URL there may be malformed. */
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
  // Unlike an assignment, this does not throw for a frozen error.
  Reflect.set(error, "stack", lines.join("\n"));
}

/** `describeThrown`, with a summary if the error has one. */
export function explainThrown(error: unknown, root: string): Explanation {
  const { summary } = explanationOf(error);
  const message = describeThrown(error, root);
  return summary === undefined ? { message } : { message, summary: `${(error as Error).name}: ${summary}` };
}
