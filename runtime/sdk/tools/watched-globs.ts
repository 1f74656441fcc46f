import { realpath } from "node:fs/promises";
import { resolve } from "node:path";
import { matchFiles } from "../../storage/file-globs";

/** The globs of a `files` option, and all that they have matched so far. */
export class WatchedGlobs {
  /** Absolute paths. A file behind a symbolic link is here under its real path too, since that is where it is saved. */
  readonly files = new Set<string>();

  constructor(
    private readonly root: string,
    private readonly globs: readonly string[],
  ) {}

  /** Searches again. Gives the files that are new, and the folders in which more may appear. */
  async match(): Promise<{ added: string[]; folders: string[] }> {
    // The runtime makes the same search, and reports its failure.
    const { paths, folders } = await matchFiles(this.root, this.globs).catch(() => ({ paths: [], folders: [] }));
    const matched = paths.map((path) => resolve(this.root, path)).filter((file) => !this.files.has(file));
    const realPaths = await Promise.all(matched.map((file) => realpath(file).catch(() => file)));
    const added = [...new Set([...matched, ...realPaths])];
    for (const file of added) this.files.add(file);
    return { added, folders };
  }
}
