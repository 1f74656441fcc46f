import { join, resolve } from "node:path";
import type { BuildFailure, BuildOptions, BuildResult, Message, Plugin } from "esbuild";
import { messageOf } from "../base/thrown";
import { BUNDLE_FILE } from "../storage/workspace";
import { compileFailed } from "./compile-errors";
import { build, NODE_BUNDLE } from "./esbuild";
import { type Entry, fileTablePlugin, rowAt, TABLE_BANNER, TABLE_ENTRY, type TableRow } from "./file-table";
import { IDENTITY_DEFINES, identityPlugin } from "./identity-plugin";
import { importedPackages } from "./import-order";
import { packagesPlugin } from "./packages-plugin";
import type { SourceLoader } from "./source-loader";

export type Built = BuildResult<{ write: false; metafile: true }>;

/** A bundle is an ES module, and so has no `require` of its own for the CommonJS code in it. */
export const BANNER = `import { createRequire as __troupeRequire } from "node:module"; const require = __troupeRequire(import.meta.url);`;

/** Runs esbuild for one bundle, as often as it takes. Each source file is read only once. */
export class BundleBuild {
  constructor(
    private readonly files: SourceLoader,
    private readonly root: string,
    private readonly outFolder: string,
  ) {}

  /** Bundles a file with all that it imports. */
  async of(file: string): Promise<Built> {
    try {
      return await this.#run({ entryPoints: [file] }, [identityPlugin(this.root, this.files)]);
    } catch (failure) {
      throw compileFailed(await this.#inSourceTerms(failure as BuildFailure, file), this.root);
    }
  }

  /** Bundles the entry together with the files that its code names by path. */
  async withTable(entry: Entry, rows: readonly TableRow[]): Promise<Built> {
    const built = await this.#withRows(entry, rows);
    // A bundle loads all its packages that are ES modules as it starts. A file that may never run must not add to them.
    const packagesOf = (file: string): string[] => importedPackages(built.metafile, file, this.root);
    const needed = new Set([entry, ...rows.filter((row) => !row.isOptional)].flatMap(({ file }) => packagesOf(file)));
    const kept = rows.filter((row) => !row.isOptional || packagesOf(row.file).every((name) => needed.has(name)));
    return kept.length === rows.length ? built : this.#withRows(entry, kept);
  }

  async #withRows(entry: Entry, rows: readonly TableRow[]): Promise<Built> {
    const plugins = [fileTablePlugin(entry, rows, this.root), identityPlugin(this.root, this.files)];
    try {
      return await this.#run({ entryPoints: [TABLE_ENTRY], banner: { js: BANNER + TABLE_BANNER } }, plugins);
    } catch (failure) {
      const { errors } = failure as Partial<BuildFailure>;
      if (!errors) throw failure;
      // All that can be wrong with a row itself is that it requires a file with a top-level `await`.
      const refused = errors.map((error) => rowAt(error, rows));
      const mended = refused.includes(undefined)
        ? await this.#withFailures(rows, errors)
        : rows.map((row) => (refused.includes(row) && !row.isAsync ? { ...row, isAsync: true } : row));
      if (mended.every((row, index) => row === rows[index])) throw compileFailed(failure, this.root);
      return this.#withRows(entry, mended);
    }
  }

  /** Each row takes a build to try, so those that the errors point into are tried first. */
  async #withFailures(rows: readonly TableRow[], errors: readonly Message[]): Promise<TableRow[]> {
    const blamed = new Set(errors.map(({ location }) => resolve(this.root, location?.file ?? "")));
    const suspects = rows.filter(({ file, failure }) => failure === undefined && blamed.has(file));
    const tried = suspects.length > 0 ? suspects : rows;
    return Promise.all(rows.map(async (row) => (tried.includes(row) ? this.#withFailure(row) : row)));
  }

  /** Gives the same row if its file compiles. */
  async #withFailure(row: TableRow): Promise<TableRow> {
    if (row.failure !== undefined) return row;
    try {
      await this.of(row.file);
      return row;
    } catch (error) {
      if (row.isCertain) throw error;
      this.files.countTowardsVersion(row.file);
      return { ...row, failure: messageOf(error) };
    }
  }

  /**
   * esbuild's errors point into the text that it was given, where an unclosed brace is blamed on the lines that Troupe
   * adds. So they are taken from a build of the files as they are, as far as that has the same ones: it may also refuse
   * what Troupe makes up for.
   */
  async #inSourceTerms(failure: Partial<BuildFailure>, file: string): Promise<unknown> {
    const { errors } = failure;
    if (!errors) return failure;
    const plain = await this.#run({ entryPoints: [file] }, []).then(
      () => [],
      (error: unknown) => (error as Partial<BuildFailure>).errors ?? [],
    );
    const sameText = plain.filter(({ text }) => errors.some((error) => error.text === text));
    const sameFile = plain.filter(({ location }) => errors.some((error) => error.location?.file === location?.file));
    return {
      errors: [sameText.length < errors.length ? sameFile : sameText, plain, errors].find((list) => list.length > 0),
    };
  }

  #run(options: BuildOptions, plugins: Plugin[]): Promise<Built> {
    return build({
      outfile: join(this.outFolder, BUNDLE_FILE),
      absWorkingDir: this.root,
      banner: { js: BANNER },
      define: IDENTITY_DEFINES,
      plugins: [...plugins, packagesPlugin(this.outFolder)],
      ...options,
      ...NODE_BUNDLE,
      metafile: true,
    });
  }
}
