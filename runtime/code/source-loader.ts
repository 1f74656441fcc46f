import { readFile } from "node:fs/promises";
import { basename, dirname, extname } from "node:path";
import type { Loader } from "esbuild";
import { messageOf } from "../base/thrown";
import { TYPESCRIPT_FILE } from "../contracts/module-files";
import { adapt } from "./adapt/adapt";
import type { PathUse } from "./adapt/path-use";
import { mayExport } from "./adapt/sloppy-mode";
import type { Naming } from "./named-files";
import { isEsModule } from "./packages-plugin";
import { TsconfigFiles } from "./tsconfig-files";
import { emitWithMetadata } from "./typescript/client";

/** A source file as esbuild is to read it. */
export interface LoadedSource {
  readonly code: string;
  readonly loader: Loader;
  /** For a file that mixes the syntax of both kinds of module, this is a guess from the text. */
  readonly hasCommonJsExports: boolean;
}

/** Finds every decorator, and may find more. It leaves out the names of packages, addresses and most tags in comments. */
const DECORATOR = /(?<![\w"'`]|^\s*\* |\/\*\* )@[\p{ID_Start}$_(]/mu;
const ES_IMPORT = /^\s*import\s*[\w${*"']/m;
const ES_EXPORT = /^\s*export\s+(?!=|type\b|interface\b)/m;
const COMMONJS_EXPORT = /^[ \t]*(module\.exports\b|exports\.[\w$]+\s*=|export\s*=)/m;
const RELOADING = /\brequire\.cache\b|["'](import-fresh|decache|clear-module)["']/;

let lastBuild = 0;

/** Reads the source files of one bundle, and remembers all that the outcome depends on. */
export class SourceLoader {
  /** The text of each file that esbuild has asked for, by path. */
  readonly sources = new Map<string, string>();
  /** The tsconfig files, and those that were read for their types. An edit to one only keeps a build from being reused. */
  readonly consulted = new Map<string, string>();
  /** The files that no code in the bundle maps to, but an edit to which makes a new version all the same. */
  readonly versioned = new Map<string, string>();
  readonly #uses: PathUse[] = [];
  readonly #loads = new Map<string, Promise<LoadedSource>>();
  readonly #tsconfigs = new TsconfigFiles();
  #hasAllImports = false;
  readonly #build = ++lastBuild;

  constructor(
    private readonly entry: string,
    private readonly root: string,
  ) {}

  load(file: string): Promise<LoadedSource> {
    const loading = this.#loads.get(file) ?? this.#read(file);
    this.#loads.set(file, loading);
    return loading;
  }

  /** Says that all which the entry imports has been read. Any further file is one that the code loads by its path. */
  finishImports(): void {
    this.#hasAllImports = true;
  }

  /** What the files that have been read so far say about other files. */
  naming(): Naming {
    return { uses: this.#uses, reloadsFiles: [...this.sources.values()].some((text) => RELOADING.test(text)) };
  }

  countTowardsVersion(file: string): void {
    const text = this.sources.get(file);
    if (text !== undefined) this.versioned.set(file, text);
  }

  async #read(file: string): Promise<LoadedSource> {
    const text = await readFile(file, "utf8");
    this.sources.set(file, text);
    if (file.endsWith(".json")) return { code: text, loader: "default", hasCommonJsExports: false };
    // The bundle's map will lead past this file, to the source that it was compiled from.
    if (/^\/\/# sourceMappingURL=/m.test(text)) this.countTowardsVersion(file);

    const withMetadata = await this.#withMetadata(file, text);
    const hasEsExport = ES_EXPORT.test(text);
    const isPlain = ["", ".js", ".cjs"].includes(extname(file)) && !hasEsExport && !ES_IMPORT.test(text);
    const isCommonJs = isPlain && !isEsModule(file);
    const adapted = await adapt(withMetadata ?? text, {
      file,
      root: this.root,
      entry: this.entry,
      isCommonJs,
      isLoadedByPath: this.#hasAllImports,
    });
    this.#uses.push(...adapted.uses);
    const emittedLoader = file.endsWith("x") ? "jsx" : "js";
    return {
      code: adapted.code,
      loader: withMetadata === undefined ? "default" : emittedLoader,
      hasCommonJsExports: adapted.isCommonJs ? mayExport(text) : !hasEsExport && COMMONJS_EXPORT.test(text),
    };
  }

  /** The file as JavaScript with decorator metadata and an inline source map, if its tsconfig asks for that. */
  async #withMetadata(file: string, text: string): Promise<string | undefined> {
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
    addAll(this.versioned, tsconfig.texts);
    const sources = [encodeURIComponent(basename(file))];
    const map = JSON.stringify({ ...(JSON.parse(emitted.sourceMap) as object), sources, sourcesContent: [text] });
    return `${emitted.code}//# sourceMappingURL=data:application/json;base64,${Buffer.from(map).toString("base64")}`;
  }
}

function addAll(to: Map<string, string>, texts: ReadonlyMap<string, string>): void {
  for (const [file, text] of texts) to.set(file, text);
}
