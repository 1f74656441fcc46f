import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { unescape } from "node:querystring";
import { readIfThere } from "./job-folder";

interface SourceMap {
  readonly sources: string[];
  readonly sourcesContent: (string | null)[];
}

/** The source files of a bundle, as they were when it was made. */
export class FrozenSources {
  readonly #map: SourceMap;
  readonly #files: string[];

  constructor(private readonly bundle: string) {
    this.#map = JSON.parse(readFileSync(`${bundle}.map`, "utf8")) as SourceMap;
    this.#files = this.#map.sources.map((source) => {
      const plain = resolve(dirname(bundle), source);
      return existsSync(plain) ? plain : resolve(dirname(bundle), unescape(source));
    });
  }

  /** The user's files, without what the bundler adds of its own. */
  get files(): string[] {
    return this.#files.filter((file) => this.textOf(file) !== undefined);
  }

  /** Nothing for a file that is not one of the user's in this bundle. */
  textOf(file: string): string | undefined {
    const index = this.#files.indexOf(file);
    // What the bundler adds of its own has a namespace in place of a path.
    return /^[\w-]+:/.test(this.#map.sources[index] ?? "") ? undefined : (this.#map.sourcesContent[index] ?? undefined);
  }

  get hasChanged(): boolean {
    return this.#files.some((file) => this.#isChanged(file));
  }

  /** The file itself or, if that has been edited since, a read-only copy of what it was. */
  faithfulPath(file: string): string {
    if (!this.#isChanged(file)) return file;
    const copy = join(dirname(this.bundle), "as-submitted", String(this.#files.indexOf(file)), basename(file));
    mkdirSync(dirname(copy), { recursive: true });
    if (!existsSync(copy)) writeFileSync(copy, this.textOf(file) ?? "", { mode: 0o400 });
    return copy;
  }

  /** A source map by which a debugger shows the lines that really run. */
  faithfulMap(): string {
    const sources = this.#files.map((file, index) =>
      this.#isChanged(file)
        ? `as-submitted/${index}/${encodeURIComponent(basename(this.faithfulPath(file)))}`
        : this.#map.sources[index],
    );
    return JSON.stringify({ ...this.#map, sources });
  }

  #isChanged(file: string): boolean {
    const text = this.textOf(file);
    return text !== undefined && readIfThere(file)?.toString() !== text;
  }
}
