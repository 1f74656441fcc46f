import { troupeError } from "../protocol/errors";

/** What Troupe knows about the process that it runs in. */
export interface ProcessContext {
  /** Set where Troupe started the process: it says which runtime `connect()` means. */
  home?: { readonly root: string; readonly stateFolder: string; readonly isWorker: boolean };
  /** The target whose top level is running. */
  loading?: string | undefined;
  /** Every source file loaded from a bundle, those that are imported before those that import them. */
  readonly modules: { readonly file: string; readonly getExports: () => unknown }[];
}

// A package that the project uses may bring a copy of the SDK of its own, and must see the same context.
const globals = globalThis as Record<symbol, ProcessContext | undefined>;
export const processContext: ProcessContext = (globals[Symbol.for("troupe.process")] ??= { modules: [] });

/** Each worker loads the file anew, so work created at its top level would create workers without end. */
export function refuseWhileLoading(action: string): void {
  if (processContext.loading === undefined) return;
  throw troupeError(
    "STILL_LOADING",
    `${processContext.loading} tries to ${action} while it is being loaded as a target. ` +
      `Move that code into "if (import.meta.main) { … }", so that it runs only under "troupe run".`,
  );
}
