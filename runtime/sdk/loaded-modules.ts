import { troupeError } from "../contracts/errors/errors";
import { sharedBetweenCopies } from "../contracts/shared-state";

/** A source file that was loaded from a bundle, or by Vitest with Troupe's plugin. */
export interface LoadedModule {
  readonly file: string;
  readonly getExports: () => unknown;
}

/** `loading` is the file of the target whose top level is running. */
const shared = sharedBetweenCopies<{ modules: LoadedModule[]; loading: string }>();

/** Every source file that has been loaded so. A file comes before the files that import it. */
export function loadedModules(): readonly LoadedModule[] {
  return shared.modules ?? [];
}

export function addLoadedModule(module: LoadedModule): void {
  shared.modules?.push(module);
}

/** The exports of the source file at an absolute path, if it has been loaded from a bundle. */
export function exportsOfLoaded(file: string): unknown {
  const loaded = loadedModules().find((module) => module.file === file);
  return loaded?.getExports();
}

/**
 * Runs `load`, which imports `file`. Until that has finished, `refuseWhileLoading` throws an error that names the file.
 */
export async function whileLoading<T>(file: string, load: () => Promise<T>): Promise<T> {
  const earlierModules = loadedModules().length;
  shared.loading = file;
  try {
    return await load();
  } catch (error) {
    // The files of a failed load are half made, and must not be found in place of those of the next try.
    shared.modules?.splice(earlierModules);
    throw error;
  } finally {
    shared.loading = undefined;
  }
}

/**
 * Each worker loads its target's file anew, so work created at the file's top level would create workers without end.
 */
export function refuseWhileLoading(action: string): void {
  if (shared.loading === undefined) return;
  throw troupeError(
    "STILL_LOADING",
    `${shared.loading} tries to ${action} while it is being loaded as a target. ` +
      `Move that code into "if (import.meta.main) { … }", so that it runs only under "troupe run".`,
  );
}
