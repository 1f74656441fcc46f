import { cpSync, existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { troupeError } from "../contracts/errors/errors";
import { CONFIG_FILE } from "../contracts/names";
import { programPath } from "../contracts/programs";
import { VERSION } from "../contracts/version";
import { readIfThere } from "../storage/read-if-there";
import { Workspace } from "../storage/workspace";

/** Each subpath of `troupe`: its program, and its types under `types/runtime/sdk`. */
const ENTRIES = {
  ".": ["index", "index"],
  "./data": ["data", "data/batching/index"],
  "./serve": ["serve", "deployments/serve"],
};
/** In the state folder, it says that the project wants the package back when an install has removed it. */
const MARKER = "sdk-wanted";

const TSCONFIG = {
  compilerOptions: {
    target: "ES2023",
    lib: ["ES2023", "ESNext.Disposable", "DOM"],
    module: "Preserve",
    strict: true,
    skipLibCheck: true,
    noEmit: true,
  },
};

/** Gives a project the SDK, with its types, and the two files that it lacks. It replaces nothing of the user's. */
export function initProject(root: string): string[] {
  const workspace = new Workspace(root);
  workspace.prepare();
  writeFileSync(workspace.path(MARKER), "");
  const hasTsconfig = ["tsconfig.json", "jsconfig.json"].some((name) => existsSync(join(root, name)));
  const files = { [CONFIG_FILE]: {}, ...(!hasTsconfig && { "tsconfig.json": TSCONFIG }) };
  const missing = Object.entries(files).filter(([name]) => !existsSync(join(root, name)));
  for (const [name, content] of missing) writeFileSync(join(root, name), `${JSON.stringify(content, undefined, 2)}\n`);
  return [...(refreshSdk(workspace) ? ["node_modules/troupe"] : []), ...missing.map(([name]) => name)];
}

/** Writes the sample's files into a folder, unless one of them is there already. */
export function copySample(folder: string): string[] {
  const sample = join(home(), "sample");
  const names = readdirSync(sample);
  const taken = names.find((name) => existsSync(join(folder, name)));
  if (taken) throw troupeError("INVALID_ARGUMENT", `${join(folder, taken)} exists. Put the sample in another folder.`);
  cpSync(sample, folder, { recursive: true });
  return names;
}

/** Puts the package back where `initProject` has been used, if it has gone or is another Troupe's. Says whether it did. */
export function refreshSdk(workspace: Workspace): boolean {
  if (!existsSync(workspace.path(MARKER))) return false;
  const folder = join(workspace.root, "node_modules", "troupe");
  const exports = Object.entries(ENTRIES).map(([path, [name, types]]) => [
    path,
    { types: `./types/runtime/sdk/${types}.d.ts`, default: `./${name}.js` },
  ]);
  const manifest = JSON.stringify({
    name: "troupe",
    version: VERSION,
    private: true,
    types: "types/runtime/sdk/index.d.ts",
    main: "index.js",
    exports: Object.fromEntries(exports) as object,
    leadsTo: home(),
  });
  const present = readIfThere(join(folder, "package.json"))?.toString();
  // One without that key was really installed.
  if (present === manifest || (present !== undefined && !present.includes('"leadsTo"'))) return false;
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  cpSync(join(home(), "types"), join(folder, "types"), { recursive: true });
  for (const [name = ""] of Object.values(ENTRIES)) {
    writeFileSync(
      join(folder, `${name}.js`),
      `module.exports = require(${JSON.stringify(join(home(), `${name}.js`))});\n`,
    );
  }
  writeFileSync(join(folder, ".gitignore"), "*\n");
  writeFileSync(join(folder, "package.json"), manifest);
  return true;
}

function home(): string {
  return dirname(programPath("server"));
}
