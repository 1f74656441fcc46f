import { readFile, stat } from "node:fs/promises";
import * as vscode from "vscode";
import { messageOf } from "../runtime/base/thrown";
import type { OutlinedExport } from "../runtime/code/export-outline";
import type { FoundExport } from "../runtime/code/find-exports";
import {
  isInTestFolder,
  isSource,
  MAX_SOURCE_FILES,
  NOT_A_TARGET,
  NOT_SOURCES_GLOB,
  SOURCE_GLOBS,
} from "../runtime/code/project-sources";
import { MAX_SOURCE_BYTES, readImport } from "../runtime/code/read-import";
import type { SourceLocation } from "../runtime/contracts/errors/errors";
import type { TargetRef } from "../runtime/contracts/target";

export interface FileExports {
  readonly file: string;
  readonly exports: readonly FoundExport[];
  /** All that the file exports, if parsing can tell. */
  readonly outline?: readonly OutlinedExport[] | undefined;
  /** Why the file could not be parsed. */
  readonly syntaxError?: { readonly message: string; readonly location: SourceLocation };
}

interface Parsed {
  readonly found: FileExports;
  /** The file itself, and those that were read for what it imports. */
  readonly files: readonly string[];
}

/** The exports of the workspace's files, found by parsing and remembered until a file changes. */
export class ExportIndex {
  readonly #cache = new Map<string, Parsed & { readonly stamp: string }>();

  /** The source file in the active editor, if there is one. */
  activeFile(): string | undefined {
    const document = vscode.window.activeTextEditor?.document;
    if (document?.uri.scheme !== "file") return undefined;
    return isSource(document.uri.fsPath, document.lineAt(0).text) ? document.uri.fsPath : undefined;
  }

  async all(root: string, token: vscode.CancellationToken): Promise<FileExports[]> {
    const searches = SOURCE_GLOBS.map((glob) =>
      vscode.workspace.findFiles(new vscode.RelativePattern(root, glob), NOT_SOURCES_GLOB, MAX_SOURCE_FILES, token),
    );
    const paths = (await Promise.all(searches)).flat().map(({ fsPath }) => fsPath);
    const files = [...new Set(paths)].filter((file) => !NOT_A_TARGET.test(file));
    const all: FileExports[] = [];
    // One file at a time, so that the extension host stays responsive.
    for (const file of files.sort()) if (!token.isCancellationRequested) all.push(await this.of(file));
    return all;
  }

  /** The exports of one file. Edits that have not been saved count, since they are what the user sees. */
  async of(file: string): Promise<FileExports> {
    const stats = await stat(file).catch(() => undefined);
    if (!stats || stats.size > MAX_SOURCE_BYTES) return { file, exports: [] };
    const cached = this.#cache.get(file);
    const stamp = await stampOf(cached?.files ?? []);
    if (cached?.stamp === stamp) return cached.found;
    // The stamp is taken before the text, so that an edit in between is noticed next time.
    const ownStamp = await stampOf([file]);
    const text = editedDocument(file)?.getText() ?? (await readFile(file, "utf8").catch(() => ""));
    const parsed = await parse(file, text);
    this.#cache.set(file, { ...parsed, stamp: ownStamp + (await stampOf(parsed.files.slice(1))) });
    return parsed.found;
  }

  /** The line at which the target is defined, or else the first of its file. */
  async lineOf({ file, exportName }: TargetRef): Promise<number> {
    const { exports, outline = [] } = await this.of(file);
    const found = exportNamed(exports, exportName) ?? outline.find(({ name }) => name === exportName);
    return found?.line ?? 1;
  }
}

/** The export that a target names. A server has only one entry, however many names it has. */
export function exportNamed(exports: readonly FoundExport[], exportName: string): FoundExport | undefined {
  return exports.find(({ name, server }) => name === exportName || server?.names.includes(exportName));
}

function editedDocument(file: string): vscode.TextDocument | undefined {
  return vscode.workspace.textDocuments.find(({ uri, isDirty }) => isDirty && uri.fsPath === file);
}

/** A text that changes whenever one of the files does. */
async function stampOf(files: readonly string[]): Promise<string> {
  let stamp = "";
  for (const file of files) {
    const stats = await stat(file).catch(() => undefined);
    stamp += `${stats?.mtimeMs ?? ""} ${stats?.size ?? ""} ${editedDocument(file)?.version ?? ""};`;
  }
  return stamp;
}

async function parse(file: string, text: string): Promise<Parsed> {
  const files = [file];
  if (!isSource(file, text)) return { found: { file, exports: [] }, files };
  // The parser is large, so it is loaded on first use and not while the extension starts.
  const { SourceModule } = await import("../runtime/code/source-module");
  const { exportsOf } = await import("../runtime/code/find-exports");
  const { outlineExports } = await import("../runtime/code/export-outline");
  try {
    const module = new SourceModule(text, file, (specifier, importer) => {
      const source = readImport(specifier, importer);
      if (!source) return undefined;
      if (!files.includes(source.file)) files.push(source.file);
      return { ...source, text: editedDocument(source.file)?.getText() ?? source.text };
    });
    const isForTests = isInTestFolder(vscode.workspace.asRelativePath(file, false));
    const exports = exportsOf(module).filter(({ kind }) => kind !== "server" || !isForTests);
    return { found: { file, exports, outline: outlineExports(module) }, files };
  } catch (error) {
    // The pickers list a file that does not parse, which is no help if there cannot be anything to pick in it.
    if (!/export|listen|serve/i.test(text)) return { found: { file, exports: [] }, files };
    // Babel counts columns from 0, and repeats the position at the end of its message.
    const { line = 1, column = 0 } = (error as { loc?: { line?: number; column?: number } }).loc ?? {};
    const message = messageOf(error).replace(/\.? \(\d+:\d+\)$/, "");
    const syntaxError = { message, location: { file, line, column: column + 1 } };
    return { found: { file, exports: [], syntaxError }, files };
  }
}
