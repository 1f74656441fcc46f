import { existsSync } from "node:fs";
import * as vscode from "vscode";
import type { DeclaredTarget } from "../../runtime/code/config-targets";
import type { SourceLocation } from "../../runtime/contracts/errors/errors";
import { targetIfValid, type TargetRef } from "../../runtime/contracts/target";
import { editorUriOf, realPathOf } from "../editor-uri";
import type { ExportIndex } from "../export-index";
import { targetProblem } from "./check-target";
import type { ConfigDocument } from "./config-document";
import type { Fault } from "./faults";

/** One entry of the Problems panel. */
export interface Mark {
  readonly uri: vscode.Uri;
  readonly range: vscode.Range;
  readonly message: string;
}

/** Marks the targets that parsing shows to be wrong. */
export async function markTargets(config: ConfigDocument, exports: ExportIndex): Promise<Mark[]> {
  const marks: Mark[] = [];
  for (const target of config.targets) {
    const message = await targetProblem(target, config.folder, async (file) => (await exports.of(file)).outline);
    if (message) marks.push({ uri: config.uri, range: config.rangeOf(target), message });
  }
  return marks;
}

/** Marks a fault at the line that threw, or else at its entry in the folder's `troupe.json`, or else at its class. */
export async function markFault(fault: Fault, config: ConfigDocument, exports: ExportIndex): Promise<Mark | undefined> {
  const { message, location } = fault;
  if (location && existsSync(location.file)) return markAt(location, message);
  const target = fault.target === undefined ? undefined : targetIfValid(fault.target, config.folder);
  if (!target) return undefined;
  const declared = config.targets.find((each) => declares(each, fault, target, config.folder));
  if (declared) return { uri: config.uri, range: config.rangeOf(declared), message };
  if (!existsSync(target.file)) return undefined;
  return markAt({ file: target.file, line: await exports.lineOf(target), column: 1 }, message);
}

export function isAtSamePlace(a: Mark, b: Mark): boolean {
  return a.uri.fsPath === b.uri.fsPath && a.range.start.isEqual(b.range.start);
}

/** An entry that has the thing's name and another target is not what runs. */
function declares({ entry, text }: DeclaredTarget, fault: Fault, target: TargetRef, folder: string): boolean {
  if (entry.kind !== fault.entry?.kind || entry.name !== fault.entry.name) return false;
  if (entry.deployment !== (fault.entry.deployment ?? entry.deployment)) return false;
  const declared = targetIfValid(text, folder);
  return declared?.exportName === target.exportName && realPathOf(declared.file) === realPathOf(target.file);
}

/** The editor draws an empty range under the word at that place. */
function markAt({ file, line, column }: SourceLocation, message: string): Mark {
  const position = new vscode.Position(Math.max(0, line - 1), Math.max(0, column - 1));
  return { uri: editorUriOf(file), range: new vscode.Range(position, position), message };
}
