import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { unescape } from "node:querystring";
import { readIfThere } from "../base/read-if-there";

/** Beside a bundle, this folder has the frozen text of the files that have been edited since. */
export const FROZEN_COPIES_FOLDER = "as-submitted";

export interface SourceMap {
  readonly sources: string[];
  readonly sourcesContent: (string | null)[];
}

/** Whether the bundle's source has been edited since it was frozen. A bundle that is gone has nothing to differ from. */
export function isEdited(bundleFile: string): boolean {
  return existsSync(`${bundleFile}.map`) && new FrozenSources(bundleFile).hasChanged;
}

/** The source files of a bundle, as they were when the bundle was made. Their text comes from its source map. */
export class FrozenSources {
  readonly #map: SourceMap;
  /** The absolute path of each of the map's sources, in the same order. */
  readonly #files: string[];

  constructor(private readonly bundle: string) {
    this.#map = JSON.parse(readFileSync(`${bundle}.map`, "utf8")) as SourceMap;
    this.#files = this.#map.sources.map((source) => {
      // A source may be written as a URL, with escapes, but a file's name may also hold a real `%`.
      const plain = resolve(dirname(bundle), source);
      return existsSync(plain) ? plain : resolve(dirname(bundle), unescape(source));
    });
  }

  /** The user's files, without what the bundler adds of its own. */
  get files(): string[] {
    return this.#files.filter((file) => this.textOf(file) !== undefined);
  }

  /** Gives `undefined` for a file that is not one of the user's files in this bundle. */
  textOf(file: string): string | undefined {
    const index = this.#files.indexOf(file);
    // What the bundler adds of its own has a namespace in place of a path.
    if (/^[\w-]+:/.test(this.#map.sources[index] ?? "")) return undefined;
    return this.#map.sourcesContent[index] ?? undefined;
  }

  /** Whether any of the files has been edited or deleted since. */
  get hasChanged(): boolean {
    return this.#files.some((file) => this.#isChanged(file));
  }

  /** The file's own path or, if the file has been edited since, the path of a read-only copy of its frozen text. */
  faithfulPath(file: string): string {
    if (!this.#isChanged(file)) return file;
    const copy = join(dirname(this.bundle), FROZEN_COPIES_FOLDER, String(this.#files.indexOf(file)), basename(file));
    mkdirSync(dirname(copy), { recursive: true });
    if (!existsSync(copy)) writeFileSync(copy, this.textOf(file) ?? "", { mode: 0o400 });
    return copy;
  }

  /** A source map that leads to copies of the edited files, so that a debugger shows the lines that really run. */
  faithfulMap(): string {
    const sources = this.#files.map((file, index) => {
      if (!this.#isChanged(file)) return this.#map.sources[index];
      const copy = this.faithfulPath(file);
      return `${FROZEN_COPIES_FOLDER}/${index}/${encodeURIComponent(basename(copy))}`;
    });
    return JSON.stringify({ ...this.#map, sources });
  }

  #isChanged(file: string): boolean {
    const text = this.textOf(file);
    return text !== undefined && readIfThere(file)?.toString() !== text;
  }
}
