import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import type { SourceLocation } from "../../contracts/errors/errors";
import type { CodeRef } from "../../contracts/target";

/**
 * Where an export is declared or, if that cannot be seen from the text, the top of its file. The engine has no parser,
 * and a search is good enough for a place to open.
 */
export function declarationOf({ file, exportName }: CodeRef, root: string): SourceLocation {
  const path = resolve(root, file);
  const name = exportName.replaceAll("$", "\\$");
  const declaration = new RegExp(`^[a-z ]*\\b(export|function\\*?|class|const|let|var) +${name}(?![\\w$])`);
  const index = linesOf(path).findIndex((line) => declaration.test(line));
  return { file: path, line: Math.max(0, index) + 1, column: 1 };
}

function linesOf(path: string): string[] {
  try {
    return readFileSync(path, "utf8").split("\n");
  } catch {
    return [];
  }
}
