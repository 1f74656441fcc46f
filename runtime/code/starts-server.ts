import { readImport } from "./read-import";

/**
 * Whether a file that has a default export is meant to be run all the same, because it starts the server that it exports,
 * or that its export makes. That start often connects to a database first, and may happen only in the main module.
 */
export async function startsItsServer(text: string, file: string): Promise<boolean> {
  // The parser takes a while to load, and most targets are no servers.
  if (!/\blisten\b|\brequire\.main\b|\bmodule\.parent\b|\bimport\.meta\.main\b|\bargv\[1\]/.test(text)) return false;
  const { findExports } = await import("./find-exports");
  try {
    const found = findExports(text, file, readImport);
    return found.some(({ server }) => server?.isStarted && server.names.includes("default"));
  } catch {
    // esbuild has compiled the file, so only this parser does not know its syntax.
    return false;
  }
}
