import { messageOf } from "../../runtime/base/thrown";
import type { DeclaredTarget } from "../../runtime/code/config-targets";
import type { OutlinedExport } from "../../runtime/code/export-outline";
import { existingSource } from "../../runtime/code/source-file";
import { displayPath } from "../../runtime/contracts/errors/stack";
import { holdsPlaceholder } from "../../runtime/contracts/placeholders";
import { exportNotFound, formatTarget, parseTarget, type TargetRef } from "../../runtime/contracts/target";

/** The exports of a file, or `undefined` if parsing cannot tell all of them. */
export type OutlineOf = (file: string) => Promise<readonly OutlinedExport[] | undefined>;

const KINDS = { function: "a function", object: "an object", primitive: "a plain value", type: "only a type" };

/** Says why a deploy is certain to refuse a target of the `troupe.json` in `folder`. Where in doubt, it says nothing. */
export async function targetProblem(
  { text, entry }: Pick<DeclaredTarget, "text" | "entry">,
  folder: string,
  outlineOf: OutlineOf,
): Promise<string | undefined> {
  // The JSON schema objects to an empty target.
  if (text === "") return undefined;
  // Only the runtime knows what its variables are.
  if (holdsPlaceholder(text)) return undefined;
  let target: TargetRef;
  try {
    target = parseTarget(text, folder);
    existingSource(target.file, folder);
  } catch (error) {
    return messageOf(error);
  }
  const needsExport = entry.kind !== "application";
  const outline = (await outlineOf(target.file))?.filter(({ kind }) => kind !== "program" || !needsExport);
  if (!outline) return undefined;

  const shown = { ...target, file: displayPath(target.file, folder) };
  const kind = outline.find(({ name }) => name === target.exportName)?.kind;
  if (!kind) {
    const values = outline.filter((each) => each.kind !== "type" && each.kind !== "program").map(({ name }) => name);
    return exportNotFound(shown, [...new Set(values)]).message;
  }
  if (kind === "class" || kind === "unknown" || kind === "program") return undefined;
  const what = `${formatTarget(shown)} is ${KINDS[kind]}`;
  if (entry.kind === "actor") return `${what}, so it cannot be an actor. Name an exported class.`;
  if (entry.kind === "family") return `${what}, so it cannot be a family. Name an exported class.`;
  if (entry.kind === "schedule") {
    return kind === "function" ? undefined : `${what}, so it cannot run as a job. Name an exported function or class.`;
  }
  if (kind === "function" || kind === "object") return undefined;
  return `${what}, so it cannot be deployed. Name a server, a class, an object with a fetch method, or a function that takes a Request.`;
}
