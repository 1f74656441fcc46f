// What a worker thread of the user's begins with. The build makes it into vendor/thread-host.js.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { SdkSpecifier } from "../../contracts/bundle-host";
import { troupeError } from "../../contracts/errors/errors";
import { relocatePrograms } from "../../contracts/programs";
import { heldFileAt, importHeld } from "./frozen-files";
import { installHost } from "./host";
import type { ThreadStart } from "./threads";

const DIST = dirname(__dirname);

/** By a bundle's URL, a promise that resolves once its files are listed. A pool's thread may run several of them. */
const listings = new Map<string, Promise<void>>();

/** Runs one file of a bundle, and gives its exports. */
export async function runInThread(start: ThreadStart): Promise<unknown> {
  // A worker may tell that it is the main module by comparing its path with this.
  if (start.isMain) process.argv[1] = start.file;
  const listing = listings.get(start.bundleUrl) ?? listFilesOf(start);
  listings.set(start.bundleUrl, listing);
  await listing;
  const held = heldFileAt(start.file);
  if (!held) throw troupeError("FILE_NOT_FOUND", `${start.file} is not in the bundle ${start.bundleUrl}.`);
  return importHeld(held);
}

function listFilesOf({ root, bundleUrl, file, isMain }: ThreadStart): Promise<void> {
  relocatePrograms((name) => join(DIST, name));
  return new Promise((resolve, reject) => {
    const afterListing = (): Promise<void> => {
      resolve();
      // The rest of the bundle is the program that has started this thread.
      return new Promise(() => undefined);
    };
    installHost({ root, sdk, isMain: (path) => isMain && path === file, afterListing });
    import(bundleUrl).catch(reject);
  });
}

/** A thread may share a file with code that uses the SDK, so a missing SDK is an error only once it is used. */
function sdk(specifier: SdkSpecifier): unknown {
  const file = join(DIST, `${specifier.split("/")[1] ?? "index"}.js`);
  if (existsSync(file)) return createRequire(file)(file);
  const refuse = (_: object, name: string | symbol): undefined => {
    if (name === "__esModule") return undefined;
    const message = `A worker thread cannot use "${specifier}" on a cluster, or after Troupe's install has been replaced. Use it in the main thread.`;
    throw troupeError("FILE_NOT_FOUND", message);
  };
  return Object.create(new Proxy({}, { get: refuse }));
}
