import ts from "typescript";

const { factory } = ts;

/**
 * Keeps a type from being imported as a value when its declarations are not installed, as after `npm ci --omit=dev`.
 *
 * TypeScript cannot tell such a name from a class, so it keeps the import for the metadata's sake, and that import would
 * fail. This transformer reads the name from the module's namespace instead, where a type is merely `undefined`. If the
 * module is missing altogether, it is not imported.
 */
export function loosenUntypedImports(
  source: ts.SourceFile,
  checker: ts.TypeChecker,
  isInstalled: (specifier: string) => boolean,
): ts.TransformerFactory<ts.SourceFile> {
  const values = namesUsedAsValues(source);
  const isUntyped = ({ name }: ts.ImportSpecifier): boolean => {
    const alias = values.has(name.text) ? undefined : checker.getSymbolAtLocation(name);
    return alias !== undefined && checker.isUnknownSymbol(checker.getAliasedSymbol(alias));
  };

  const loosen = (statement: ts.Statement): ts.Statement[] => {
    if (!ts.isImportDeclaration(statement) || !ts.isStringLiteral(statement.moduleSpecifier)) return [statement];
    const { importClause: clause, moduleSpecifier } = statement;
    if (!clause?.namedBindings || !ts.isNamedImports(clause.namedBindings)) return [statement];
    const untyped = clause.namedBindings.elements.filter(isUntyped);
    if (untyped.length === 0) return [statement];

    const importing = (name: ts.Identifier | undefined, bindings: ts.NamedImportBindings): ts.Statement =>
      factory.createImportDeclaration(
        undefined,
        factory.createImportClause(undefined, name, bindings),
        moduleSpecifier,
      );
    const others = clause.namedBindings.elements.filter((element) => !untyped.includes(element));
    const statements =
      clause.name || others.length > 0 ? [importing(clause.name, factory.createNamedImports(others))] : [];
    if (!isInstalled(moduleSpecifier.text)) {
      return [...statements, destructuring(untyped, factory.createObjectLiteralExpression())];
    }
    const namespace = factory.createUniqueName("untyped");
    return [
      ...statements,
      importing(undefined, factory.createNamespaceImport(namespace)),
      destructuring(untyped, namespace),
    ];
  };
  return () => (file) => factory.updateSourceFile(file, file.statements.flatMap(loosen));
}

/** `var { a, b: c } = from;` */
function destructuring(names: readonly ts.ImportSpecifier[], from: ts.Expression): ts.Statement {
  const elements = names.map(({ propertyName, name }) => factory.createBindingElement(undefined, propertyName, name));
  const pattern = factory.createObjectBindingPattern(elements);
  return factory.createVariableStatement(undefined, [
    factory.createVariableDeclaration(pattern, undefined, undefined, from),
  ]);
}

/** Every identifier outside of types and imports. A name too many only leaves an import as it was. */
function namesUsedAsValues(source: ts.SourceFile): Set<string> {
  const names = new Set<string>();
  const visit = (node: ts.Node): void => {
    if (ts.isIdentifier(node)) names.add(node.text);
    else if (!ts.isImportDeclaration(node) && !ts.isPartOfTypeNode(node)) ts.forEachChild(node, visit);
  };
  visit(source);
  return names;
}
