import { dirname, resolve } from "node:path";
import type { BuildFailure, Message } from "esbuild";
import { type SourceLocation, troupeError } from "../contracts/errors/errors";
import { displayPath, formatLocation } from "../contracts/errors/stack";
import { viteConfigWithAlias } from "./vite-config";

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
  if (!error.text.startsWith("Could not resolve")) return where + error.text;
  const isRelative = error.text.startsWith('Could not resolve ".');
  const config = location && !isRelative ? viteConfigWithAlias(dirname(location.file)) : undefined;
  const aliasAdvice = config
    ? `. If it is an alias in ${displayPath(config, root)}, add it to "paths" in tsconfig.json: Troupe bundles the file itself, and does not use Vite's config`
    : "";
  return `${where}${error.text}. Check the path, or install the package${aliasAdvice}`;
}

/** esbuild counts columns from 0, and Troupe from 1. */
function locationOf({ location }: Message, root: string): SourceLocation | undefined {
  return location
    ? { file: resolve(root, location.file), line: location.line, column: location.column + 1 }
    : undefined;
}
