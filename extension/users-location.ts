import { existsSync } from "node:fs";
import { dirname, join, sep } from "node:path";
import type { SourceLocation } from "../runtime/contracts/errors/errors";
import { framesOf, locationOf } from "../runtime/contracts/errors/stack";

/** Two of the programs that lie side by side in every install of Troupe. */
const TROUPE_PROGRAMS = ["node-agent.js", "pipeline-engine.js"];

/**
 * The place in the user's own code that an error comes from, if there is one to open. An error that is made in the
 * extension host has the editor's frames on its stack, which lie under `editorRoot`.
 */
export function usersLocationOf(error: unknown, editorRoot: string): SourceLocation | undefined {
  const stack = error instanceof Error && typeof error.stack === "string" ? error.stack : "";
  const places = [locationOf(error), ...framesOf(stack)];
  return places.find((place) => place && isUsersFile(place.file, editorRoot));
}

function isUsersFile(file: string, editorRoot: string): boolean {
  // On Windows, the editor and Node may write the same drive letter in different cases.
  if (file.toLowerCase().startsWith(editorRoot.toLowerCase() + sep)) return false;
  if (/[\\/](node_modules|\.troupe[\\/]bundles)[\\/]/.test(file)) return false;
  // The runtime may have been started by another install than this one.
  const isTroupes = TROUPE_PROGRAMS.every((program) => existsSync(join(dirname(file), program)));
  return !isTroupes && existsSync(file);
}
