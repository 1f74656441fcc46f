import ts from "typescript";
import { exportsOf } from "../docs/declarations";
import { cliCommands, configKeys, MANIFEST } from "../docs/tables";

export const LISTING = "test/release/public-api.txt";

/** All that a program, a script or a setting can depend on, read from the build. */
export function publicApi() {
  const { commands, configuration, debuggers, views } = MANIFEST.contributes;
  const sections = {
    ...sdk(),
    "Command line": cliCommands().map(([name, command]) =>
      [name, command.usage().replace("[options]", "").trim(), ...command.options.map(({ flags }) => `[${flags}]`)]
        .filter(Boolean)
        .join(" "),
    ),
    "troupe.json": configKeys().map(([key]) => key),
    "Editor commands": commands.map(({ command }: any) => command).sort(),
    "Editor views": views.troupe.map(({ id }: any) => id),
    "Editor settings": Object.keys(configuration.properties),
    "Debug configuration": Object.keys(debuggers[0].configurationAttributes.launch.properties),
  };
  return Object.entries(sections)
    .map(([title, lines]) => `# ${title}\n\n${lines.join("\n")}\n`)
    .join("\n");
}

/** The names in each entry point, and the declarations of those and of all that they refer to. */
function sdk() {
  const entries = Object.entries<any>(MANIFEST.exports).filter(([, { types }]) => types);
  const { checker, resolved, symbols } = exportsOf(...entries.map(([, { types }]) => types));
  const printer = ts.createPrinter({ removeComments: true });
  const reached = new Set(symbols.flat().map(resolved));
  const declarations = [] as [string, string][];
  const follow = (node: ts.Node) => {
    const symbol = ts.isIdentifier(node) && checker.getSymbolAtLocation(node);
    if (symbol) reached.add(resolved(symbol));
    node.forEachChild(follow);
  };
  for (const symbol of reached) {
    for (const declaration of symbol.declarations ?? []) {
      const node = ts.isVariableDeclaration(declaration) ? declaration.parent.parent : declaration;
      const file = node.getSourceFile();
      if (node.parent !== file || !file.fileName.includes("/dist/types/")) continue;
      const text = printer.printNode(ts.EmitHint.Unspecified, node, file);
      declarations.push([symbol.name, text.replace(/^ +(#private|private .*);\n|^(export )?(declare )?/gm, "")]);
      follow(node);
    }
  }
  return {
    ...Object.fromEntries(
      entries.map(([path], index) => [`troupe${path.slice(1)}`, symbols[index]!.map(({ name }) => name).sort()]),
    ),
    Declarations: declarations.sort(([a], [b]) => a.localeCompare(b, "en")).map(([, text]) => text),
  };
}
