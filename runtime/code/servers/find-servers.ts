import { nameOf, type SourceModule } from "../source-module";
import { type Framework, Server } from "./frameworks";
import { type Listening, TracedProgram } from "./traced-program";
import type { Branches } from "./tracer";
import { type Traced, Value } from "./values";

/** A server that a file exports or starts. */
export interface FoundServer {
  /** The export to deploy. It is `default` too for a server that the file starts without exporting it. */
  readonly name: string;
  /** Counted from 1. */
  readonly line: number;
  readonly framework: Framework;
  /** Whether the file makes it listen, as a program's main file does. */
  readonly isStarted: boolean;
  /** All the names by which a target can mean this server or the app in it, `name` included. */
  readonly names: readonly string[];
}

type Exported = readonly [name: string, server: Server];

const TEST_PACKAGE =
  /["'](node:test|vitest|mocha|tap|ava|supertest|@jest\/globals|@nestjs\/testing|@playwright\/test)["']/;
const TEST_FUNCTION = /^(describe|it|test|suite|before(All|Each)?)(\.|$)/;

/**
 * Finds a file's servers by parsing it, with one entry for each however many names it has. `isDefaultTaken` says that
 * the default export can be deployed as something else, so that the file's path cannot stand for a server that it starts.
 */
export function findServers(module: SourceModule, isDefaultTaken: boolean): FoundServer[] {
  if (isTest(module)) return [];
  const { exports, listening } = new TracedProgram(module, { isMain: true, onlyCertain: false });
  const exported = [...exports].flatMap(([name, value]): Exported[] => {
    const server = isReExported(name, module) ? undefined : value?.actual();
    return server instanceof Server && !server.isAttached ? [[name, server]] : [];
  });
  const defaultExport = exports.get("default");
  const hasOnlyMethods = exported.length === 0 && hasMethods(defaultExport);
  const isForHandles = hasOnlyMethods && listens(module, { isMain: false, onlyCertain: false });
  const isDeployableAsItIs = isForHandles || (isDefaultTaken && !makesServer(defaultExport));
  const mayUsePath = !isDeployableAsItIs && !exported.some(([name]) => name === "default");
  const cores = new Set(exported.map(([, server]) => server.core));
  if (listening && mayUsePath) cores.add(listening.server.core);

  return [...cores].map((core) => {
    const own = exported.filter(([, server]) => server.core === core);
    const started = listening?.server.core === core ? listening : undefined;
    const names = own.map(([name]) => name);
    if (started && mayUsePath) names.push("default");
    const [name, server] = bestOf(own, started, mayUsePath);
    const isExported = own.some(([each]) => each === name);
    const line = (isExported ? lineOfExport(name, module) : undefined) ?? started?.line ?? 1;
    return { name, line, framework: (started?.server ?? server).framework, isStarted: started !== undefined, names };
  });
}

export function listens(module: SourceModule, branches: Branches): boolean {
  return new TracedProgram(module, branches).listening !== undefined;
}

/** The outermost server is the one to deploy, since an app alone lacks the WebSockets that are attached around it. */
function bestOf(exported: readonly Exported[], started: Listening | undefined, mayUsePath: boolean): Exported {
  const outermost = exported.filter(([, server]) => (started ? server === started.server : server.app));
  if (started && mayUsePath && outermost.length === 0) return ["default", started.server];
  const candidates = outermost.length > 0 ? outermost : exported;
  return candidates.find(([name]) => name === "default") ?? (candidates[0] as Exported);
}

/** A function that returns an app is no handler of requests. */
function makesServer(value: Traced): boolean {
  return value?.actual()?.call?.([])?.actual() instanceof Server;
}

/** Such an object is deployed for handles to call. A server that its file starts, main module or not, opens its own port. */
function hasMethods(object: Traced): boolean {
  const members = [...(object?.actual()?.members.values() ?? [])];
  return members.some((member) => member?.constructor === Value && member.call !== undefined);
}

function lineOfExport(name: string, module: SourceModule): number | undefined {
  const [, node] = module.exports.find(([exported]) => exported === name) ?? [];
  return node && module.resolve(node).loc?.start.line;
}

/** A re-export belongs to the file that defines it. */
function isReExported(name: string, { body, exports }: SourceModule): boolean {
  return body.some((statement) => {
    if (statement.type === "ExportAllDeclaration") return !exports.some(([own]) => own === name);
    if (statement.type !== "ExportNamedDeclaration" || !statement.source) return false;
    return statement.specifiers.some(({ exported }) => nameOf(exported) === name);
  });
}

function isTest({ text, body }: SourceModule): boolean {
  const declaresTests = body.some((statement) => {
    if (statement.type !== "ExpressionStatement" || statement.expression.type !== "CallExpression") return false;
    return TEST_FUNCTION.test(nameOf(statement.expression.callee) ?? "");
  });
  return declaresTests || TEST_PACKAGE.test(text);
}
