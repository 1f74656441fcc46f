import { join } from "node:path";
import ts from "typescript";
import { REPOSITORY } from "../support/project";

/** The exports of some files of this repository, as the compiler sees them. */
export function exportsOf(...files: string[]) {
  const paths = files.map((file) => join(REPOSITORY, file));
  const program = ts.createProgram(paths, { strict: true, types: [], lib: ["lib.es2023.d.ts"] });
  const checker = program.getTypeChecker();
  const resolved = (symbol: ts.Symbol) =>
    symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
  const symbols = paths.map((path) =>
    checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(path)!)!),
  );
  const commentOf = (symbol: ts.Symbol) =>
    ts.displayPartsToString(symbol.getDocumentationComment(checker)).replace(/\s+/g, " ");
  return { checker, resolved, symbols, commentOf };
}
