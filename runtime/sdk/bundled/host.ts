import { errorMonitor } from "node:events";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type BundleHost, HOST_KEY, type SdkSpecifier } from "../../contracts/bundle-host";
import { troupeError } from "../../contracts/errors/errors";
import { addLoadedModule } from "../loaded-modules";
import { listFile } from "./frozen-files";
import { identityOf } from "./identity";
import { hookImportsOf } from "./import-hook";
import { hookRequire } from "./require-hooks";
import { redirectWorkers } from "./threads";
import { explainUnbundled } from "./unbundled-error";

export interface HostSetup {
  readonly root: string;
  readonly sdk: (specifier: SdkSpecifier) => unknown;
  readonly isMain: (file: string) => boolean;
  /** What a bundle waits for once it has listed the files that it loads by path. */
  readonly afterListing?: () => Promise<void>;
}

/** Makes this thread able to run bundles. */
export function installHost({ root, sdk, isMain, afterListing }: HostSetup): void {
  process.setSourceMapsEnabled(true);
  if (!Reflect.has(globalThis, Symbol.for(HOST_KEY))) {
    hookRequire();
    process.on("worker", (worker) => worker.on(errorMonitor, explainUnbundled));
  }
  const host: BundleHost = {
    sdk: (specifier) => sdk(specifier as SdkSpecifier),
    module(path, getExports) {
      const file = resolve(root, path);
      addLoadedModule({ file, getExports });
      return identityOf(file, root, isMain(file));
    },
    installed(original, inPackages) {
      const file = findInstalled(original, inPackages);
      return createRequire(file)(file) as unknown;
    },
    importInstalled: async (original, inPackages): Promise<unknown> =>
      import(pathToFileURL(findInstalled(original, inPackages)).href),
    async files(bundleUrl, table) {
      const files = Object.entries(table).map(([path, frozen]) => ({
        ...frozen,
        file: resolve(root, path),
        bundleUrl,
      }));
      for (const file of files) listFile(file);
      redirectWorkers(root);
      await hookImportsOf(files.filter(({ isImportedByPackage }) => isImportedByPackage));
      await afterListing?.();
    },
  };
  Reflect.set(globalThis, Symbol.for(HOST_KEY), host);
}

/**
 * On a cluster, finds a file of a package that has not travelled with the bundle. The file is looked for first from the
 * working folder, where `setup` installs packages, and then at its `original` path, in case the disk is shared.
 */
function findInstalled(original: string, inPackages: string): string {
  // Node wants the name of a file and of a package here, and "_" stands for any.
  const load = createRequire(join(process.cwd(), "_"));
  const packageFolders = load.resolve.paths("_") ?? [];
  const nearby = inPackages ? packageFolders.map((folder) => join(folder, inPackages)) : [];
  const file = [...nearby, original].find((path) => existsSync(path));
  if (file) return file;
  const name = /^(@[^/]+\/)?[^/]+/.exec(inPackages)?.[0];
  const advice = name
    ? `Install it there with "setup", as in "npm install ${name}".`
    : "Put the project on a disk that the nodes share.";
  throw troupeError(
    "FILE_NOT_FOUND",
    `${name ?? original} is native or external, so it does not travel, and this node lacks it. ${advice}`,
  );
}
