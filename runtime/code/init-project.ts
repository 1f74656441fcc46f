import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { readIfThere } from "../base/read-if-there";
import { troupeError } from "../contracts/errors/errors";
import { CONFIG_FILE } from "../contracts/names";
import { VERSION } from "../contracts/version";
import { Workspace } from "../storage/workspace";

/** Each subpath of the `troupe` package: its program in `dist/`, and its types under `types/runtime`. */
const ENTRY_POINTS = [
  { subpath: ".", program: "index", types: "sdk/index" },
  { subpath: "./data", program: "data", types: "data/batching/index" },
  { subpath: "./serve", program: "serve", types: "sdk/deployments/serve" },
  { subpath: "./testing", program: "testing", types: "testing/api" },
  { subpath: "./vite", program: "vite", types: "vite/index" },
];
/** This file in the state folder says that the project wants the package back whenever an install has removed it. */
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

/**
 * Gives a project the SDK with its types, and a `troupe.json` and `tsconfig.json` where it has none. Nothing of the
 * user's is replaced. Returns the names of what was written.
 */
export function initProject(root: string): string[] {
  const workspace = new Workspace(root);
  workspace.prepare();
  writeFileSync(workspace.path(MARKER), "");
  const written: string[] = [];
  const has = (name: string): boolean => existsSync(join(root, name));
  const write = (name: string, content: object): void => {
    writeFileSync(join(root, name), `${JSON.stringify(content, undefined, 2)}\n`);
    written.push(name);
  };
  if (!has(CONFIG_FILE)) write(CONFIG_FILE, {});
  if (!has("tsconfig.json") && !has("jsconfig.json")) write("tsconfig.json", TSCONFIG);
  return refreshSdk(workspace) ? ["node_modules/troupe", ...written] : written;
}

/** Writes the sample's files into a folder, unless one of them is there already. */
export function copySample(folder: string): string[] {
  const sample = join(__dirname, "sample");
  const names = readdirSync(sample);
  const taken = names.find((name) => existsSync(join(folder, name)));
  if (taken) throw troupeError("INVALID_ARGUMENT", `${join(folder, taken)} exists. Put the sample in another folder.`);
  cpSync(sample, folder, { recursive: true });
  return names;
}

/**
 * In a project that `initProject` has set up, makes `node_modules/troupe` a stub package that leads to this copy of Troupe.
 * Returns whether it had to write the stub, because it was missing or led to another copy.
 */
export function refreshSdk(workspace: Workspace): boolean {
  // A runtime may have outlived its install, and must then leave the stub to a client that has one.
  if (!existsSync(workspace.path(MARKER)) || !existsSync(join(__dirname, "types"))) return false;
  const folder = stubFolder(workspace);
  const manifest = stubManifest();
  const present = readIfThere(join(folder, "package.json"))?.toString();
  // Only a stub has the key "leadsTo". Any other package was installed by the user, and stays.
  const isInstalled = present !== undefined && !present.includes('"leadsTo"');
  if (present === manifest || isInstalled) return false;

  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  cpSync(join(__dirname, "types"), join(folder, "types"), { recursive: true });
  for (const { program } of ENTRY_POINTS) {
    const realProgram = join(__dirname, `${program}.js`);
    writeFileSync(join(folder, `${program}.js`), `module.exports = require(${JSON.stringify(realProgram)});\n`);
  }
  writeFileSync(join(folder, ".gitignore"), "*\n");
  // The manifest is written last, so a stub that was left unfinished is made again.
  writeFileSync(join(folder, "package.json"), manifest);
  return true;
}

/** Like `refreshSdk`, but only if the stub is missing, or leads to an install that has been removed. */
export function mendSdk(workspace: Workspace): void {
  if (!existsSync(workspace.path(MARKER))) return;
  if (!existsSync(join(targetOfStub(workspace), "index.js"))) refreshSdk(workspace);
}

/** The folder that the stub leads to or, if there is no stub, the folder that it would be in. */
function targetOfStub(workspace: Workspace): string {
  const folder = stubFolder(workspace);
  try {
    return (JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as { leadsTo?: string }).leadsTo ?? folder;
  } catch {
    return folder;
  }
}

function stubFolder({ root }: Workspace): string {
  return join(root, "node_modules", "troupe");
}

function stubManifest(): string {
  const exports: Record<string, object> = {};
  for (const { subpath, program, types } of ENTRY_POINTS) {
    exports[subpath] = { types: `./types/runtime/${types}.d.ts`, default: `./${program}.js` };
  }
  return JSON.stringify({
    name: "troupe",
    version: VERSION,
    private: true,
    types: "types/runtime/sdk/index.d.ts",
    main: "index.js",
    exports,
    leadsTo: __dirname,
  });
}
