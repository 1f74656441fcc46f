import { join } from "node:path";
import { sharedBetweenCopies } from "./shared-state";

/** Gives the path of one of the files of dist/, by its name there. */
type FindFile = (name: string) => string | undefined;

/** The pipeline engine has its own copy of this module. An SDK from another folder keeps to its own files. */
const shared = sharedBetweenCopies<{ relocation: { readonly folder: string; readonly find: FindFile } }>();

/** The path of one of Troupe's own programs. The build puts them side by side, in the folder of the file that is running. */
export function programPath(name: "server" | "worker" | "job"): string {
  return relocatedPath(`${name}.js`) ?? join(__dirname, `${name}.js`);
}

/** For a process that outlives its install: has `find` say where Troupe's files are, each time that one is needed. */
export function relocatePrograms(find: FindFile): void {
  shared.relocation = { folder: __dirname, find };
}

/** Where a file of dist/ is now, if this process has relocated its programs. */
export function relocatedPath(name: string): string | undefined {
  return shared.relocation?.folder === __dirname ? shared.relocation.find(name) : undefined;
}

/** Where a runtime writes its copy of dist/. */
export function installCopyIn(stateFolder: string): string {
  return join(stateFolder, "dist");
}
