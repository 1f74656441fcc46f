import { resolve } from "node:path";
import type { BuildFailure, Message } from "esbuild";
import { type SourceLocation, troupeError } from "../contracts/errors/errors";
import { formatLocation } from "../contracts/errors/stack";

const MAX_ERRORS_SHOWN = 5;

export function compileFailed(failure: unknown, root: string): unknown {
  const { errors } = failure as Partial<BuildFailure>;
  if (!errors?.[0]) return failure;
  const lines = errors.slice(0, MAX_ERRORS_SHOWN).map((error) => describeError(error, root));
  if (errors.length > lines.length) lines.push(`and ${errors.length - lines.length} more`);
  return troupeError("COMPILE_FAILED", `The code does not compile. ${lines.join("\n")}`, {
    location: locationOf(errors[0], root),
  });
}

function describeError(error: Message, root: string): string {
  const location = locationOf(error, root);
  const where = location ? `${formatLocation(location, root)}: ` : "";
  // esbuild gives its errors no code.
  const advice = error.text.startsWith("Could not resolve") ? ". Check the path, or install the package" : "";
  return where + error.text + advice;
}

/** esbuild counts columns from 0, and Troupe from 1. */
function locationOf({ location }: Message, root: string): SourceLocation | undefined {
  return location
    ? { file: resolve(root, location.file), line: location.line, column: location.column + 1 }
    : undefined;
}
