import type { Node } from "@babel/types";
import type { SourceModule } from "../source-module";
import { PackageValue, type Server } from "./frameworks";
import { type Branches, type Program, Tracer } from "./tracer";
import { ImportedValue, type Traced, Value } from "./values";

/** These bound the work for one file, and end a recursion. */
const MAX_CALLS = 5000;
const MAX_CALL_DEPTH = 12;
const MAX_FILES = 40;

/** A file that has none of these words neither makes a server nor passes one on, and is not worth parsing. */
export const MAY_LEAD_TO_SERVER = /app\b|serve|listen\b|express|koa|fastify|hono|nestjs|\bws\b|socket\.io|export \*/i;

/** A server that listens, and the line of the program's first file that makes it do so. */
export interface Listening {
  readonly server: Server;
  readonly line: number;
}

/** What loading a file would do about servers, together with those of its imports that it puts to use. */
export class TracedProgram implements Program {
  /** The first server to listen, which is the one that a replica takes over. */
  listening: Listening | undefined;
  /** The first file's exports, by the names that a target gives them. */
  readonly exports: ReadonlyMap<string, Traced>;
  /** The `module` of each file, by its path. */
  readonly #records = new Map<string, Value>();
  #line = 1;
  #calls = 0;
  #callDepth = 0;
  /** A file that merely uses an export of one that listens is not what the user starts. */
  #isLoadingForExports = false;

  /** Only `entry` can be the main module. */
  constructor(
    private readonly entry: SourceModule,
    private readonly branches: Branches,
  ) {
    const exports = this.#load(entry);
    const isEsModule = exports?.members.has("__esModule");
    this.exports = new Map([...(exports?.members ?? []), ...(isEsModule ? [] : [["default", exports] as const])]);
  }

  require(specifier: string, importer: SourceModule, isForEffect = false): Traced {
    if (!specifier.startsWith(".")) return new PackageValue(specifier.replace(/^node:/, ""), this.#onListen);
    if (isForEffect) return this.#loadImport(specifier, importer);
    let loaded: { readonly exports: Traced } | undefined;
    return new ImportedValue(() => {
      const before = this.#isLoadingForExports;
      this.#isLoadingForExports = true;
      loaded ??= { exports: this.#loadImport(specifier, importer) };
      this.#isLoadingForExports = before;
      return loaded.exports;
    });
  }

  call(node: Node, module: SourceModule, make: () => Traced): Traced {
    if (this.#calls >= MAX_CALLS || this.#callDepth >= MAX_CALL_DEPTH) return undefined;
    const outerLine = this.#line;
    if (module === this.entry) this.#line = node.loc?.start.line ?? 1;
    this.#calls++;
    this.#callDepth++;
    const result = make();
    this.#callDepth--;
    this.#line = outerLine;
    return result;
  }

  readonly #onListen = (server: Server): void => {
    if (!this.#isLoadingForExports) this.listening ??= { server, line: this.#line };
  };

  #loadImport(specifier: string, importer: SourceModule): Traced {
    if (this.#records.size >= MAX_FILES) return undefined;
    const module = importer.imported(specifier, (text) => MAY_LEAD_TO_SERVER.test(text));
    const exports = module && this.#load(module)?.actual();
    // The default import of a CommonJS file is all that the file exports.
    if (exports && !exports.members.has("__esModule")) exports.members.set("default", exports);
    return exports;
  }

  #load(module: SourceModule): Traced {
    let record = this.#records.get(module.file);
    if (!record) {
      record = new Value();
      this.#records.set(module.file, record);
      const isMain = module === this.entry && this.branches.isMain;
      new Tracer(module, this, { ...this.branches, isMain }).load(record);
    }
    return record.member("exports");
  }
}
