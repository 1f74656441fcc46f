import { readFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { resolve } from "node:path";
import ts from "typescript";
import type { EmitRequest, Emitted } from "./messages";
import { ProjectOptions } from "./project-options";
import { loosenUntypedImports } from "./untyped-imports";

const LIBRARY_FILE = "/troupe-standard-library.d.ts";
/** Builds overlap when several targets are deployed at once. One that is forgotten too early only reads its files again. */
const BUILDS_KEPT = 4;
/** TypeScript's helpers look for themselves on `this`, by which esbuild would take the file for CommonJS. */
const HELPER_LOOKUP = /(?<=^var __\w+ = )\(this && this\.__\w+\) \|\| /gm;

/** What one build has read. */
interface Build {
  readonly tsconfigs: Map<string, ProjectOptions>;
  readonly programs: Map<ProjectOptions, ts.Program>;
}

/** Compiles single files as `tsc` would, with the types of all that they import, and checks nothing. */
export class MetadataEmitter {
  readonly #builds = new Map<number, Build>();
  /** Parsing the declarations of packages takes most of the time, so a file is parsed again only if its text differs. */
  readonly #parsed = new Map<string, ts.SourceFile>();

  constructor(private readonly standardLibrary: string) {}

  emit(request: EmitRequest): Emitted | undefined {
    const { file, text } = request;
    const { tsconfigs, programs } = this.#buildOf(request);
    const tsconfig = tsconfigs.get(request.tsconfig) ?? new ProjectOptions(request.tsconfig);
    tsconfigs.set(request.tsconfig, tsconfig);
    const project = tsconfig.projectOf(file);
    if (!project.emitsMetadata || !hasDecorator(ts.createSourceFile(file, text, ts.ScriptTarget.ESNext))) {
      return undefined;
    }

    const earlier = programs.get(project);
    if (earlier && canEmit(earlier, file, text)) return emitFile(earlier, file, new Map());
    const roots = earlier?.getRootFileNames() ?? [request.entry, ...project.declarationFiles];
    const program = this.#createProgram([...roots, file], project.compilerOptions(), request);
    programs.set(project, program);
    return emitFile(program, file, ownSourcesOf(program));
  }

  #buildOf(request: EmitRequest): Build {
    const build = this.#builds.get(request.build) ?? { tsconfigs: new Map(), programs: new Map() };
    this.#builds.set(request.build, build);
    for (const old of [...this.#builds.keys()].slice(0, -BUILDS_KEPT)) this.#builds.delete(old);
    return build;
  }

  #createProgram(roots: string[], options: ts.CompilerOptions, request: EmitRequest): ts.Program {
    const textOf = (name: string): string | undefined => {
      if (name === LIBRARY_FILE) return this.standardLibrary;
      if (resolve(name) === request.file) return request.text;
      // Unlike TypeScript's own reading, this keeps a byte order mark, as the text in a request does.
      return ts.sys.fileExists(name) ? readFileSync(name, "utf8") : undefined;
    };
    const host: ts.CompilerHost = {
      ...ts.createCompilerHost(options),
      jsDocParsingMode: ts.JSDocParsingMode.ParseNone,
      getDefaultLibFileName: () => LIBRARY_FILE,
      getSourceFile: (name, parseOptions) => {
        const text = textOf(name);
        if (text === undefined) return undefined;
        const known = this.#parsed.get(name);
        const source = known?.text === text ? known : ts.createSourceFile(name, text, parseOptions);
        this.#parsed.set(name, source);
        return source;
      },
    };
    return ts.createProgram(roots, options, host);
  }
}

/** TypeScript emits nothing for a file that it has only reached through `node_modules`, as in a linked package. */
function canEmit(program: ts.Program, file: string, text: string): boolean {
  const source = program.getSourceFile(file);
  return source?.text === text && !program.isSourceFileFromExternalLibrary(source);
}

function emitFile(program: ts.Program, file: string, typeSources: Map<string, string>): Emitted {
  const source = program.getSourceFile(file);
  if (!source) throw new Error("it does not take the file for a source file");
  const [mistake] = program.getSyntacticDiagnostics(source);
  if (mistake) throw new Error(ts.flattenDiagnosticMessageText(mistake.messageText, " "));

  const isInstalled = (specifier: string): boolean =>
    isBuiltin(specifier) ||
    ts.resolveModuleName(specifier, file, program.getCompilerOptions(), ts.sys).resolvedModule !== undefined;
  let code: string | undefined;
  let sourceMap: string | undefined;
  const keep = (name: string, text: string): void => {
    if (name.endsWith(".map")) sourceMap = text;
    else code = text.replace(HELPER_LOOKUP, "").replace(/\/\/# sourceMappingURL=.*$/, "");
  };
  const after = [loosenUntypedImports(source, program.getTypeChecker(), isInstalled)];
  program.emit(source, keep, undefined, false, { after });
  if (code === undefined || sourceMap === undefined) throw new Error("it gave no output");
  return { code, sourceMap, typeSources };
}

function hasDecorator(node: ts.Node): boolean {
  return ts.isDecorator(node) || (ts.forEachChild(node, hasDecorator) ?? false);
}

function ownSourcesOf(program: ts.Program): Map<string, string> {
  const own = program
    .getSourceFiles()
    .filter(({ fileName }) => fileName !== LIBRARY_FILE && !fileName.includes("/node_modules/"));
  return new Map(own.map(({ fileName, text }) => [resolve(fileName), text]));
}
