import type { CallExpression, Class, Function as FunctionNode, NewExpression, Node } from "@babel/types";
import { isClass, isFunction } from "../members";
import { nameOf, type SourceModule } from "../source-module";
import { ROUTING_METHOD } from "./frameworks";
import { Scope, type Traced, Value } from "./values";

/** What the files of one program share while they are traced. */
export interface Program {
  /** What `importer` gets from `require(specifier)`. With `isForEffect`, it imports the file only so that it runs. */
  require(specifier: string, importer: SourceModule, isForEffect?: boolean): Traced;
  /** Makes a call that is written at `node`, unless the program has had its share of calls. */
  call(node: Node, module: SourceModule, make: () => Traced): Traced;
}

/** Which branches of a file are followed. */
export interface Branches {
  /** Whether the file is the main module, so that a check for that holds. */
  readonly isMain: boolean;
  /** Whether to leave out what depends on any other condition. Otherwise every such branch is followed. */
  readonly onlyCertain: boolean;
}

/** A condition that holds only in the main module. */
const IS_MAIN = /require\.main\s*==|==\s*require\.main|!\s*module\.parent|import\.meta\.main|process\.argv\[1\]/;
/** The name under which a function's scope keeps its result. No variable can have it. */
const RESULT = "return";

/**
 * Follows the values of one file through its syntax, as loading the file would make them. Nothing in the file runs.
 *
 * This is a rough guess, made to find servers. It leaves out loops, and calls a callback where it is passed.
 */
export class Tracer {
  constructor(
    private readonly module: SourceModule,
    private readonly program: Program,
    private readonly branches: Branches,
  ) {}

  /** Fills `record`, which is the `module` of CommonJS. An ES module's exports go there too, with `__esModule`. */
  load(record: Value): void {
    const exports = new Value();
    record.members.set("exports", exports);
    const scope = new Scope();
    scope.declare("module", record);
    scope.declare("exports", exports);
    const { body } = this.module;
    if (body.some(({ type }) => type.startsWith("Export"))) exports.members.set("__esModule", undefined);
    const imports = body.filter(({ type }) => type === "ImportDeclaration");
    this.#block([...imports, ...body.filter((statement) => !imports.includes(statement))], scope);
    for (const statement of body) this.#export(statement, scope, exports);
  }

  #export(statement: Node, scope: Scope, exports: Value): void {
    if (statement.type === "ExportAllDeclaration") {
      const all = this.program.require(statement.source.value, this.module)?.actual();
      for (const [name, value] of all?.members ?? []) if (name !== "default") exports.members.set(name, value);
    }
    if (statement.type !== "ExportNamedDeclaration") return;
    const { declaration, specifiers, source } = statement;
    for (const name of declaration ? namesDeclaredBy(declaration) : []) exports.members.set(name, scope.get(name));
    for (const specifier of specifiers) {
      if (specifier.type !== "ExportSpecifier") continue;
      const { name } = specifier.local;
      const value = source ? this.#import(source.value, name) : scope.get(name);
      exports.members.set(nameOf(specifier.exported) ?? "", value);
    }
  }

  #import(specifier: string, name: string): Traced {
    return this.program.require(specifier, this.module)?.member(name);
  }

  #block(statements: readonly Node[], scope: Scope): undefined {
    // A function can be called above its declaration.
    for (const statement of statements) {
      const declared = ("declaration" in statement && statement.declaration) || statement;
      if (declared.type !== "FunctionDeclaration" || !declared.id) continue;
      scope.declare(declared.id.name, this.#function(declared, scope));
    }
    for (const statement of statements) {
      this.#trace(statement, scope);
      const mayReturn = statement.type === "IfStatement" && /\breturn\b/.test(this.#textOf(statement));
      if (mayReturn && this.branches.onlyCertain) return;
    }
  }

  #trace(node: Node | null | undefined, scope: Scope): Traced {
    if (!node) return undefined;
    if (isFunction(node)) return this.#function(node, scope);
    if (isClass(node)) return this.#class(node, scope);
    switch (node.type) {
      case "Identifier":
        return scope.get(node.name);
      case "ThisExpression":
        return scope.get("this");
      case "MemberExpression":
      case "OptionalMemberExpression":
        return this.#trace(node.object, scope)?.member(nameOf(node.property) ?? "");
      case "CallExpression":
      case "OptionalCallExpression":
      case "NewExpression":
        return this.#call(node as CallExpression | NewExpression, scope);
      case "ObjectExpression":
        return this.#object(node.properties, scope);
      case "AssignmentExpression":
        return this.#assign(node.left, this.#trace(node.right, scope), scope);
      case "AwaitExpression":
      case "UnaryExpression":
        return this.#trace(node.argument, scope);
      case "TSAsExpression":
      case "TSSatisfiesExpression":
      case "TSNonNullExpression":
      case "TSTypeAssertion":
        return this.#trace(node.expression, scope);
      case "LogicalExpression":
        return this.#either([node.left, this.#mayHold(node.left) ? node.right : undefined], scope);
      case "IfStatement":
      case "ConditionalExpression":
        return this.#either(
          [
            this.#mayHold(node.test) ? node.consequent : undefined,
            this.branches.onlyCertain ? undefined : node.alternate,
          ],
          scope,
        );
      default:
        this.#statement(node, scope);
        return undefined;
    }
  }

  #statement(node: Node, scope: Scope): unknown {
    switch (node.type) {
      case "BlockStatement":
        return this.#block(node.body, scope);
      case "TryStatement":
        return this.#either([node.block, node.finalizer], scope);
      case "ExpressionStatement": {
        const specifier = specifierIn(node.expression);
        if (specifier !== undefined) return this.program.require(specifier, this.module, true);
        return this.#trace(node.expression, scope);
      }
      case "VariableDeclaration":
        for (const { id, init } of node.declarations) this.#declare(id, this.#trace(init, scope), scope);
        return;
      case "ReturnStatement":
        return scope.assign(RESULT, this.#trace(node.argument, scope));
      case "ImportDeclaration":
        if (node.specifiers.length === 0) return this.program.require(node.source.value, this.module, true);
        for (const specifier of node.specifiers) {
          const name = specifier.type === "ImportSpecifier" ? (nameOf(specifier.imported) ?? "") : "default";
          const whole = this.program.require(node.source.value, this.module);
          const value = specifier.type === "ImportNamespaceSpecifier" ? whole : whole?.member(name);
          scope.declare(specifier.local.name, value);
        }
        return;
      case "TSImportEqualsDeclaration":
        if (node.moduleReference.type !== "TSExternalModuleReference") return;
        return scope.declare(node.id.name, this.program.require(node.moduleReference.expression.value, this.module));
      case "ExportNamedDeclaration":
        return this.#trace(node.declaration, scope);
      case "ExportDefaultDeclaration":
        return scope.get("exports")?.members.set("default", this.#trace(node.declaration, scope));
      case "TSExportAssignment":
        return scope.get("module")?.members.set("exports", this.#trace(node.expression, scope));
      default:
        return undefined;
    }
  }

  /** Follows all of the branches, and gives the first value that is known. */
  #either(branches: readonly (Node | null | undefined)[], scope: Scope): Traced {
    return branches.map((branch) => this.#trace(branch, scope)).find(Boolean);
  }

  #mayHold(condition: Node): boolean {
    const { isMain, onlyCertain } = this.branches;
    return IS_MAIN.test(this.#textOf(condition)) ? isMain : !onlyCertain;
  }

  #textOf({ start, end }: Node): string {
    return this.module.text.slice(start ?? 0, end ?? 0);
  }

  #declare(pattern: Node, value: Traced, scope: Scope): void {
    if (pattern.type === "Identifier") scope.declare(pattern.name, value);
    if (pattern.type === "AssignmentPattern") this.#declare(pattern.left, value, scope);
    if (pattern.type === "TSParameterProperty") {
      this.#declare(pattern.parameter, value, scope);
      scope.get("this")?.members.set(nameOf(pattern.parameter) ?? "", value);
    }
    if (pattern.type !== "ObjectPattern") return;
    for (const property of pattern.properties) {
      if (property.type !== "ObjectProperty") continue;
      this.#declare(property.value, value?.member(nameOf(property.key) ?? ""), scope);
    }
  }

  #assign(target: Node, value: Traced, scope: Scope): Traced {
    if (target.type === "Identifier") scope.assign(target.name, value);
    if (target.type === "MemberExpression" && value) {
      this.#trace(target.object, scope)?.members.set(nameOf(target.property) ?? "", value);
    }
    return value;
  }

  #object(members: readonly Node[], scope: Scope, object = new Value()): Value {
    for (const member of members) {
      if (!("key" in member)) continue;
      const value = this.#trace("value" in member ? member.value : member, scope);
      object.members.set(nameOf(member.key) ?? "", value);
    }
    return object;
  }

  #function(node: FunctionNode, outer: Scope): Value {
    return new Value((args, self) => {
      const scope = new Scope(outer);
      if (node.type !== "ArrowFunctionExpression") scope.declare("this", self);
      scope.declare(RESULT, undefined);
      for (const [index, parameter] of node.params.entries()) this.#declare(parameter, args[index], scope);
      return this.#trace(node.body, scope) ?? scope.get(RESULT);
    });
  }

  #class({ id, superClass, body: { body } }: Class, outer: Scope): Value {
    const statics = body.filter((member) => "static" in member && member.static);
    const others = body.filter((member) => !statics.includes(member));
    const construct = new Value((args, instance = new Value()) => {
      const scope = new Scope(outer);
      scope.declare("this", instance);
      const base = this.#trace(superClass, outer);
      if (base) this.program.call(superClass as Node, this.module, () => base.call?.(args, instance));
      instance.members.delete("constructor");
      this.#object(others, scope, instance);
      instance.members.get("constructor")?.call?.(args, instance);
      return instance;
    });
    if (id) outer.declare(id.name, construct);
    return this.#object(statics, outer, construct);
  }

  #call(node: CallExpression | NewExpression, scope: Scope): Traced {
    const specifier = specifierIn(node);
    if (specifier !== undefined) return this.program.require(specifier, this.module);
    const { callee } = node;
    const isMethod = callee.type === "MemberExpression" || callee.type === "OptionalMemberExpression";
    const receiver = isMethod ? this.#trace(callee.object, scope) : undefined;
    const method = isMethod ? (nameOf(callee.property) ?? "") : "";
    const called = isMethod ? receiver?.member(method) : this.#trace(callee, scope);
    const args = node.arguments.map((argument) => this.#trace(argument, scope));

    return this.program.call(isMethod ? callee.property : node, this.module, () => {
      if (method === "then") return args[0]?.call?.([receiver]);
      if (method === "catch" || method === "finally") return receiver;
      if (nameOf(callee) === "Promise.resolve") return args[0];
      const result = called?.call?.(args, node.type === "NewExpression" ? undefined : receiver);
      // A route's handler does not run while the file loads, but the callback of `db.connect` or `app.ready` does.
      if (method === "use" || ROUTING_METHOD.test(method)) return result;
      const takesListener = /^(on|once|connect)$/.test(method);
      for (const [index, argument] of node.arguments.entries()) {
        if (takesListener || isFunction(argument)) args[index]?.call?.([]);
      }
      return result;
    });
  }
}

/** What a `require(…)` or an `import(…)` names, if the node is one of these. */
function specifierIn(node: Node): string | undefined {
  if (node.type === "AwaitExpression") return specifierIn(node.argument);
  if (node.type !== "CallExpression") return undefined;
  const [first] = node.arguments;
  const isImport = node.callee.type === "Import" || nameOf(node.callee) === "require";
  return isImport && first?.type === "StringLiteral" ? first.value : undefined;
}

function namesDeclaredBy(node: Node): string[] {
  if (node.type === "Identifier") return [node.name];
  if (node.type === "VariableDeclaration") return node.declarations.flatMap(namesDeclaredBy);
  if (node.type === "ObjectPattern") return node.properties.flatMap(namesDeclaredBy);
  if (node.type === "ObjectProperty") return namesDeclaredBy(node.value);
  return "id" in node && node.id ? namesDeclaredBy(node.id) : [];
}
