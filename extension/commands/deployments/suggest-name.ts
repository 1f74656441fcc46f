import { readFileSync } from "node:fs";
import { basename, dirname, extname, join } from "node:path";
import { routeProblem } from "../../../runtime/contracts/names";
import { targetName, type TargetRef } from "../../../runtime/contracts/target";

/** Names that many servers have, and that so tell nothing about this one. */
const COMMON_NAME =
  /^(default|index|main|www|app|application|(http|ws|web)?server|http|io|wss|fastify|start|src|bin|lib|dist)$/i;

/** A name for a server's application: the first that tells something, of its export, its file, and what lies around it. */
export function suggestServerName(target: TargetRef, root: string): string {
  const names = [target.exportName, basename(target.file, extname(target.file))];
  for (let folder = dirname(target.file); folder.startsWith(root); folder = dirname(folder)) {
    names.push(packageNameIn(folder), basename(folder));
    if (folder === root) break;
  }
  const isUsable = (name: string): boolean => name !== "" && routeProblem(`/${name}`) === undefined;
  return names.find((name) => isUsable(name) && !COMMON_NAME.test(name)) ?? targetName(target);
}

/** Without its scope. Empty if the folder has no `package.json` with a name. */
function packageNameIn(folder: string): string {
  try {
    const { name } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as { name?: unknown };
    return typeof name === "string" ? name.replace(/^@.*\//, "") : "";
  } catch {
    return "";
  }
}
