import { readFile } from "node:fs/promises";
import { basename, dirname } from "node:path";
import type { Loader } from "esbuild";
import { messageOf } from "../base/thrown";
import { TsconfigFiles } from "./tsconfig-files";
import { emitWithMetadata } from "./typescript/client";

/** A source file as esbuild is to read it. */
export interface LoadedSource {
  readonly code: string;
  readonly loader: Loader;
}

const TYPESCRIPT_FILE = /\.([cm]?ts|tsx)$/;
/** This only has to miss none. It leaves out the names of packages, addresses and most tags in comments. */
const DECORATOR = /(?<![\w"'`]|^\s*\* |\/\*\* )@[\p{ID_Start}$_(]/mu;

let lastBuild = 0;

/** Reads the source files of one build, and remembers all that the outcome depends on. */
export class SourceLoader {
  /** The text of each source file, by path. */
  readonly sources = new Map<string, string>();
  /** The text of each tsconfig file, and of each file that was read for its types. */
  readonly consulted = new Map<string, string>();
  /** The text of files that count towards the version although no code in the bundle maps to them. */
  readonly unmapped = new Map<string, string>();
  readonly #tsconfigs = new TsconfigFiles();
  readonly #build = ++lastBuild;

  constructor(private readonly entry: string) {}

  async load(file: string): Promise<LoadedSource> {
    const text = await readFile(file, "utf8");
    this.sources.set(file, text);
    return (await this.#withMetadata(file, text)) ?? { code: text, loader: "default" };
  }

  async #withMetadata(file: string, text: string): Promise<LoadedSource | undefined> {
    const tsconfig = this.#tsconfigs.nearest(dirname(file));
    if (!tsconfig) return undefined;
    addAll(this.consulted, tsconfig.texts);
    if (!tsconfig.mentionsMetadata || !TYPESCRIPT_FILE.test(file) || !DECORATOR.test(text)) return undefined;

    const request = { build: this.#build, entry: this.entry, file, text, tsconfig: tsconfig.path };
    const emitted = await emitWithMetadata(request).catch((cause: unknown) => {
      throw new Error(`TypeScript could not add decorator metadata to ${file}: ${messageOf(cause)}`, { cause });
    });
    if (!emitted) return undefined;
    addAll(this.consulted, emitted.typeSources);
    addAll(this.unmapped, tsconfig.texts);
    // esbuild carries this map through to its own.
    const sources = [encodeURIComponent(basename(file))];
    const map = JSON.stringify({ ...(JSON.parse(emitted.sourceMap) as object), sources, sourcesContent: [text] });
    const comment = `//# sourceMappingURL=data:application/json;base64,${Buffer.from(map).toString("base64")}`;
    return { code: emitted.code + comment, loader: file.endsWith("x") ? "jsx" : "js" };
  }
}

function addAll(to: Map<string, string>, texts: ReadonlyMap<string, string>): void {
  for (const [file, text] of texts) to.set(file, text);
}
