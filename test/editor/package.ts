import { execFile } from "node:child_process";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { REPOSITORY } from "../support/project";

export const ARTIFACTS = join(REPOSITORY, ".vscode-test");

/** The VSIX that users would get. It is made once, and `TROUPE_VSIX` then names it for the suites' processes. */
export async function packagedExtension() {
  if (process.env.TROUPE_VSIX) return process.env.TROUPE_VSIX;
  mkdirSync(ARTIFACTS, { recursive: true });
  const vsix = join(ARTIFACTS, "troupe.vsix");
  await promisify(execFile)(process.execPath, [join(REPOSITORY, "scripts", "package.mjs"), vsix]);
  return (process.env.TROUPE_VSIX = vsix);
}
