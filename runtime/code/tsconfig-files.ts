import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { parse } from "jsonc-parser";
import { isFile } from "./source-file";

/** The nearest `tsconfig.json` of a source file, with the files that it extends or refers to. */
export interface Tsconfig {
  readonly path: string;
  /** The text of each of those files, by path. */
  readonly texts: ReadonlyMap<string, string>;
  /** Whether any of them turns `emitDecoratorMetadata` on. TypeScript decides whether that holds for a given file. */
  readonly mentionsMetadata: boolean;
}

interface TsconfigJson {
  readonly extends?: unknown;
  readonly references?: unknown;
  readonly compilerOptions?: { readonly emitDecoratorMetadata?: unknown };
}

/** Finds tsconfig files for one build. It does without TypeScript, which most projects never need to have loaded. */
export class TsconfigFiles {
  readonly #byFolder = new Map<string, Tsconfig | undefined>();

  nearest(folder: string): Tsconfig | undefined {
    if (!this.#byFolder.has(folder)) this.#byFolder.set(folder, this.#find(folder));
    return this.#byFolder.get(folder);
  }

  #find(folder: string): Tsconfig | undefined {
    const path = join(folder, "tsconfig.json");
    if (isFile(path)) return readTsconfig(path);
    return dirname(folder) === folder ? undefined : this.nearest(dirname(folder));
  }
}

function readTsconfig(path: string): Tsconfig {
  const texts = new Map<string, string>();
  let mentionsMetadata = false;
  // A set also visits what is added to it meanwhile, and each file only once.
  const files = new Set([path]);
  for (const file of files) {
    const text = readFileSync(file, "utf8");
    texts.set(file, text);
    const json = (parse(text.replace(/^\uFEFF/, "")) ?? {}) as TsconfigJson;
    if (json.compilerOptions?.emitDecoratorMetadata === true) mentionsMetadata = true;
    for (const linked of linkedFiles(json, file)) files.add(linked);
  }
  return { path, texts, mentionsMetadata };
}

function linkedFiles(json: TsconfigJson, from: string): string[] {
  const bases = [json.extends].flat().filter((base) => typeof base === "string");
  const references = [json.references].flat().map((reference) => (reference as { path?: unknown } | undefined)?.path);
  const projects = references.filter((path) => typeof path === "string").map((path) => resolve(dirname(from), path));
  return [...bases, ...projects].flatMap((specifier) => findLinked(specifier, from) ?? []);
}

/** A link may leave out `.json` or name a folder, and may lead into a package. */
function findLinked(specifier: string, from: string): string | undefined {
  for (const candidate of [specifier, `${specifier}.json`, `${specifier}/tsconfig.json`]) {
    try {
      const file = createRequire(from).resolve(candidate);
      if (file.endsWith(".json") && isFile(file)) return file;
    } catch {
      // The next spelling may be the right one.
    }
  }
  return undefined;
}
