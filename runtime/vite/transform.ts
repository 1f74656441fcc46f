import { isAbsolute } from "node:path";
import MagicString from "magic-string";
import { type Import, type ModuleReport, REPORT_KEY } from "./module-report";

/** The part of Rollup's plugin context that is used here. */
export interface TransformContext {
  parse(code: string): unknown;
  resolve(specifier: string, importer: string): Promise<{ readonly id: string } | null>;
}

interface SyntaxNode {
  readonly type?: string;
  readonly source?: { readonly value?: unknown } | null;
}

const SOURCE_FILE = /^[^?]*\.([cm]?[jt]s|[jt]sx)$/;

const IMPORT_KINDS: Readonly<Record<string, Import["kind"]>> = {
  ImportDeclaration: "static",
  ExportNamedDeclaration: "reexport",
  ExportAllDeclaration: "reexport",
  ImportExpression: "dynamic",
};

/** Describes one of the project's source files. Gives nothing for any other module. */
export async function reportOn(code: string, id: string, context: TransformContext): Promise<ModuleReport | undefined> {
  if (!SOURCE_FILE.test(id) || !isAbsolute(id) || id.includes("/node_modules/")) return undefined;
  const imports = await Promise.all(
    importsIn(code, context).map(async ({ kind, specifier }) => {
      // Vite reports an import that cannot be resolved, unless the test has mocked it.
      const resolved = await context.resolve(specifier, id).catch(() => null);
      return { kind, specifier, id: resolved?.id ?? specifier };
    }),
  );
  return { id, imports, hasInlineTests: code.includes("import.meta.vitest") };
}

/** Has a source file hand over its report and its exports as it begins to run, as it would in a bundle. */
export function withReport(code: string, report: ModuleReport): { code: string; map: string } {
  // A module may run without the setup file, as in the global setup. That case has no branch, which coverage would count.
  const receiver = `({ report: Boolean, ...globalThis[Symbol.for("${REPORT_KEY}")] })`;
  // Vite keeps a module's exports in this variable. A module that imported itself instead would get its own mock.
  const statement = `${receiver}.report(${JSON.stringify(report)}, __vite_ssr_exports__);`;
  // The statement comes first, since the file's top level may already pass its own class.
  const start = /^#!.*\r?\n/.exec(code)?.[0].length ?? 0;
  const text = new MagicString(code).appendLeft(start, statement);
  return { code: text.toString(), map: text.generateMap({ source: report.id, hires: "boundary" }).toString() };
}

function importsIn(code: string, context: TransformContext): Omit<Import, "id">[] {
  const found: Omit<Import, "id">[] = [];
  const pending = [parseIfValid(code, context)];
  for (const node of pending) {
    if (typeof node !== "object" || node === null) continue;
    const { type = "", source } = node as SyntaxNode;
    const kind = IMPORT_KINDS[type];
    if (kind && typeof source?.value === "string") found.push({ kind, specifier: source.value });
    for (const child of Object.values(node)) if (typeof child === "object") pending.push(child);
  }
  return found;
}

/** Vite's own report of a syntax error is the better one. */
function parseIfValid(code: string, context: TransformContext): unknown {
  try {
    return context.parse(code);
  } catch {
    return undefined;
  }
}
