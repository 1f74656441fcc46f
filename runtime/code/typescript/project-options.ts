import { dirname, join, resolve } from "node:path";
import ts from "typescript";

/** What Troupe needs of the output, whatever the project says: modern JavaScript with its imports left for esbuild. */
const FOR_BUNDLING: ts.CompilerOptions = {
  target: ts.ScriptTarget.ESNext,
  module: ts.ModuleKind.Preserve,
  moduleResolution: ts.ModuleResolutionKind.Bundler,
  moduleDetection: ts.ModuleDetectionKind.Force,
  jsx: ts.JsxEmit.Preserve,
  sourceMap: true,
  noCheck: true,
  allowJs: true,
  // The files that esbuild compiles use a const enum as an object.
  preserveConstEnums: true,
  // A global class that is not declared is looked for as the code runs, which gives the same metadata.
  types: [],
  suppressOutputPathCheck: true,
};

/** The options of the project that decide what a name refers to, or what the code does. */
const KEPT_OPTIONS = [
  "baseUrl",
  "paths",
  "pathsBasePath",
  "rootDirs",
  "customConditions",
  "experimentalDecorators",
  "emitDecoratorMetadata",
  "verbatimModuleSyntax",
  "jsxFactory",
  "jsxFragmentFactory",
];

/** One tsconfig file, as TypeScript reads it. */
export class ProjectOptions {
  readonly #parsed: ts.ParsedCommandLine;
  readonly #files: ReadonlySet<string>;
  #references: ProjectOptions[] | undefined;

  constructor(readonly path: string) {
    const { config } = ts.readConfigFile(path, (file) => ts.sys.readFile(file)) as { config?: unknown };
    this.#parsed = ts.parseJsonConfigFileContent(config ?? {}, ts.sys, dirname(path), undefined, path);
    this.#files = new Set(this.#parsed.fileNames.map((file) => resolve(file)));
  }

  /** A tsconfig may list no files and only refer to others that do, as in the projects of Nx and Vite. */
  projectOf(file: string): ProjectOptions {
    if (this.#files.has(file)) return this;
    this.#references ??= (this.#parsed.projectReferences ?? []).map(
      (reference) => new ProjectOptions(ts.resolveProjectReferencePath(reference)),
    );
    return this.#references.find((project) => project.#files.has(file)) ?? this;
  }

  get emitsMetadata(): boolean {
    const { experimentalDecorators, emitDecoratorMetadata } = this.#parsed.options;
    return experimentalDecorators === true && emitDecoratorMetadata === true;
  }

  /** Nothing imports these files, and yet they may declare types. */
  get declarationFiles(): string[] {
    return [...this.#files].filter((file) => /\.d\.[cm]?ts$/.test(file));
  }

  /** TypeScript 6 turned `strict` on and raised `target`. A project gets those defaults only if it asks for that version. */
  compilerOptions(): ts.CompilerOptions {
    const { options } = this.#parsed;
    const hasNewDefaults = typeScriptVersionIn(dirname(this.path)) >= 6;
    const module = options.module ?? ts.ModuleKind.CommonJS;
    const isNodeModule = module >= ts.ModuleKind.Node16 && module <= ts.ModuleKind.NodeNext;
    const hasClassFields =
      options.target === undefined ? hasNewDefaults || isNodeModule : options.target >= ts.ScriptTarget.ES2022;
    return {
      ...Object.fromEntries(KEPT_OPTIONS.map((name) => [name, options[name] as ts.CompilerOptionsValue])),
      ...FOR_BUNDLING,
      useDefineForClassFields: options.useDefineForClassFields ?? hasClassFields,
      strictNullChecks: options.strictNullChecks ?? options.strict ?? hasNewDefaults,
    };
  }
}

/** The major version in the nearest package.json that names one, or 0. What is installed may differ in production. */
function typeScriptVersionIn(folder: string): number {
  type Manifest = Partial<Record<"dependencies" | "devDependencies", { typescript?: string }>>;
  const { config } = ts.readConfigFile(join(folder, "package.json"), (file) => ts.sys.readFile(file)) as {
    config?: Manifest;
  };
  const range = config?.devDependencies?.typescript ?? config?.dependencies?.typescript;
  if (range !== undefined) return Number(/\d+/.exec(range)?.[0] ?? 0);
  return dirname(folder) === folder ? 0 : typeScriptVersionIn(dirname(folder));
}
