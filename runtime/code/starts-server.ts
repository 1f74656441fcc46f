import type { CodeRef } from "../contracts/target";
import { readImport } from "./read-import";

const MAY_START_SERVER = /\blisten\b|\brequire\.main\b|\bmodule\.parent\b|\bimport\.meta\.main\b|\bargv\[1\]/;

/**
 * Tells whether a file that has a default export is meant to be run all the same, because it starts the server that it
 * exports, or that its export makes. That start often connects to a database first, and may happen only in the main module.
 */
export async function howFileStarts(text: string, file: string): Promise<Pick<CodeRef, "isProgram" | "mustListen">> {
  // The parser takes a while to load, and most targets are no servers.
  if (!MAY_START_SERVER.test(text)) return {};
  const { exportsOf } = await import("./find-exports");
  const { listens } = await import("./servers/find-servers");
  const { SourceModule } = await import("./source-module");
  try {
    const module = new SourceModule(text, file, readImport);
    const isStarted = exportsOf(module).some(({ server }) => server?.isStarted && server.names.includes("default"));
    if (!isStarted) return {};
    return listens(module, { isMain: true, onlyCertain: true })
      ? { isProgram: true, mustListen: true }
      : { isProgram: true };
  } catch {
    // esbuild has compiled the file, so only this parser does not know its syntax.
    return {};
  }
}
