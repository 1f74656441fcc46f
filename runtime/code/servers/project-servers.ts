import { readFile, stat } from "node:fs/promises";
import { resolve } from "node:path";
import { glob } from "tinyglobby";
import type { TargetRef } from "../../contracts/target";
import { findExports } from "../find-exports";
import {
  isInTestFolder,
  isSource,
  MAX_SOURCE_FILES,
  NOT_A_TARGET,
  NOT_SOURCES_GLOB,
  SOURCE_GLOBS,
} from "../project-sources";
import { MAX_SOURCE_BYTES, readImport } from "../read-import";
import type { FoundServer } from "./find-servers";
import { MAY_LEAD_TO_SERVER } from "./traced-program";

export interface ProjectServer extends FoundServer {
  readonly target: TargetRef;
}

/** The servers in the sources under `folder`. Those that their files start come first. */
export async function serversIn(folder: string): Promise<ProjectServer[]> {
  const paths = await glob(SOURCE_GLOBS, { cwd: folder, ignore: [NOT_SOURCES_GLOB], followSymbolicLinks: false });
  const candidates = paths.filter((path) => !NOT_A_TARGET.test(path) && !isInTestFolder(path));
  const servers: ProjectServer[] = [];
  for (const path of candidates.sort().slice(0, MAX_SOURCE_FILES)) {
    // A file that cannot be read or parsed cannot be deployed either.
    servers.push(...(await serversOfFile(resolve(folder, path)).catch(() => [])));
  }
  return servers.sort((a, b) => Number(b.isStarted) - Number(a.isStarted));
}

async function serversOfFile(file: string): Promise<ProjectServer[]> {
  if ((await stat(file)).size > MAX_SOURCE_BYTES) return [];
  const text = await readFile(file, "utf8");
  if (!isSource(file, text) || !MAY_LEAD_TO_SERVER.test(text)) return [];
  return findExports(text, file, readImport).flatMap(({ name, server }) =>
    server ? { ...server, target: { file, exportName: name } } : [],
  );
}
