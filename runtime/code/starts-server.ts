/** The ways in which a file asks whether it is the main module. */
const MAIN_CHECK = /\brequire\.main\b|\bmodule\.parent\b|\bimport\.meta\.main\b|\bprocess\.argv\[1\]/;

/**
 * Whether a file that exports its server also starts that server when it is the main module. Such a start often connects
 * to a database first, so the file has to run as the main module. Any other export is loaded as a library.
 */
export async function startsServerAsMain(text: string, file: string): Promise<boolean> {
  if (!MAIN_CHECK.test(text)) return false;
  const { findExports } = await import("./find-exports");
  try {
    return findExports(text, file).some(({ server }) => server?.isStarted && server.names.includes("default"));
  } catch {
    // esbuild has compiled the file, so only this parser does not know its syntax.
    return false;
  }
}
