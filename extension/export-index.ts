import { readFile, stat } from "node:fs/promises";
import * as vscode from "vscode";
import { messageOf } from "../runtime/base/thrown";
import type { FoundExport } from "../runtime/code/find-exports";
import type { SourceLocation } from "../runtime/contracts/errors/errors";

const SOURCES = "**/*.{ts,tsx,mts,cts,js,jsx,mjs,cjs}";
const NOT_SOURCES = "**/{node_modules,dist,out,build,coverage,.*}/**";
const MAX_FILES = 5000;
const MAX_FILE_BYTES = 500_000;

export interface FileExports {
  readonly file: string;
  readonly exports: readonly FoundExport[];
  /** Why the file could not be parsed. */
  readonly syntaxError?: { readonly message: string; readonly location: SourceLocation };
}

/** The exports of the workspace's files, found by parsing and remembered until a file changes. */
export class ExportIndex {
  readonly #cache = new Map<string, { readonly stamp: string; readonly found: FileExports }>();

  /** The source file in the active editor, if there is one. */
  activeFile(): string | undefined {
    const uri = vscode.window.activeTextEditor?.document.uri;
    return uri?.scheme === "file" && /\.([cm]?[jt]s|[jt]sx)$/.test(uri.fsPath) ? uri.fsPath : undefined;
  }

  async all(root: string, token: vscode.CancellationToken): Promise<FileExports[]> {
    const uris = await vscode.workspace.findFiles(
      new vscode.RelativePattern(root, SOURCES),
      NOT_SOURCES,
      MAX_FILES,
      token,
    );
    const files = uris.map(({ fsPath }) => fsPath).filter((file) => !/\.(d|test|spec|min)\.\w+$/.test(file));
    const all: FileExports[] = [];
    // One file at a time, so that the extension host stays responsive.
    for (const file of files.sort()) if (!token.isCancellationRequested) all.push(await this.of(file));
    return all;
  }

  /** The exports of one file. Edits that have not been saved count, since they are what the user sees. */
  async of(file: string): Promise<FileExports> {
    const edited = vscode.workspace.textDocuments.find(({ uri, isDirty }) => isDirty && uri.fsPath === file);
    const stats = await stat(file).catch(() => undefined);
    if (!stats || stats.size > MAX_FILE_BYTES) return { file, exports: [] };
    const stamp = `${stats.mtimeMs} ${stats.size} ${edited?.version ?? ""}`;
    const cached = this.#cache.get(file);
    if (cached?.stamp === stamp) return cached.found;
    const text = edited ? edited.getText() : await readFile(file, "utf8").catch(() => "");
    const found = await parse(file, text);
    this.#cache.set(file, { stamp, found });
    return found;
  }
}

async function parse(file: string, text: string): Promise<FileExports> {
  if (!text.includes("export")) return { file, exports: [] };
  // The parser is large, so it is loaded on first use and not while the extension starts.
  const { findExports } = await import("../runtime/code/find-exports");
  try {
    return { file, exports: findExports(text, file) };
  } catch (error) {
    // Babel counts columns from 0, and repeats the position at the end of its message.
    const { line = 1, column = 0 } = (error as { loc?: { line?: number; column?: number } }).loc ?? {};
    const message = messageOf(error).replace(/\.? \(\d+:\d+\)$/, "");
    return { file, exports: [], syntaxError: { message, location: { file, line, column: column + 1 } } };
  }
}
