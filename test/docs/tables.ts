// A page asks for a table with `<!-- table: kind arguments -->`, and gets it between that line and `<!-- end -->`.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { format, resolveConfig } from "prettier";
import { createProgram } from "../../runtime/cli/program";
import { configJsonSchema } from "../../runtime/contracts/config";
import * as limits from "../../runtime/contracts/limits";
import { REPOSITORY } from "../support/project";
import { exportsOf } from "./declarations";

export const PAGES = ["README.md", ...readdirSync(join(REPOSITORY, "docs")).map((name) => `docs/${name}`)].filter(
  (page) => page.endsWith(".md"),
);

export const readPage = (page: string) => readFileSync(join(REPOSITORY, page), "utf8");

export const MANIFEST = JSON.parse(readPage("package.json"));

/** Every command that does something, with its whole name. */
export function cliCommands(parent: Command = createProgram().program, prefix = ""): [string, Command][] {
  return parent.commands.flatMap((command) =>
    command.commands.length > 0
      ? cliCommands(command, `${prefix}${command.name()} `)
      : [[prefix + command.name(), command] as [string, Command]],
  );
}

/** The keys of `troupe.json` below `schema`, with `*` for a name of the user's. */
export function configKeys(schema: any = configJsonSchema(), prefix = ""): [string, any][] {
  const inner = schema.items ?? schema;
  const entries = Object.entries<any>(
    inner.properties ?? (inner.propertyNames ? { "*": inner.additionalProperties } : {}),
  );
  return entries.flatMap(([key, value]) => [[prefix + key, value], ...configKeys(value, `${prefix}${key}.`)]);
}

/** The page, with its tables made anew from the source. */
export async function withFreshTables(page: string) {
  const text = readPage(page).replace(/(<!-- table: (.*) -->\n)[^]*?(<!-- end -->)/g, (_, start, request, end) => {
    const [kind, ...args] = request.split(" ");
    const [head, ...rows] = TABLES[kind]!(...args);
    const lines = [head!, head!.map(() => "---"), ...rows].map(
      (cells) => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`,
    );
    return `${start}\n${lines.join("\n")}\n\n${end}`;
  });
  const filepath = join(REPOSITORY, page);
  return format(text, { ...(await resolveConfig(filepath)), filepath });
}

let compiled: ReturnType<typeof exportsOf> | undefined;

function declared() {
  const files = ["options/types", "errors/codes", "limits"].map((name) => `runtime/contracts/${name}.ts`);
  return (compiled ??= exportsOf(...files));
}

const symbolOf = (name: string) =>
  declared()
    .symbols.flat()
    .find((symbol) => symbol.name === name)!;

function membersOf(type: string) {
  const { checker, commentOf } = declared();
  const members = checker.getDeclaredTypeOfSymbol(symbolOf(type)).getProperties();
  return members.map((member) => [member.name, commentOf(member)] as const);
}

/** The two cells of a comment such as "Restarts after a crash. Default: 0." */
function split(comment: string, at: string) {
  const [before = "", after = ""] = comment.split(at).map((part) => part.trim().replace(/\.$/, ""));
  return [before, after];
}

const code = (text: string) => `\`${text}\``;

function amount(name: string, value: number) {
  const power = name.endsWith("_BYTES") ? Math.floor(Math.log2(value) / 10) : 0;
  return `${(value / 1024 ** power).toLocaleString("en-US")} ${["", "KiB", "MiB", "GiB"][power]}`;
}

const TABLES: Record<string, (...args: string[]) => string[][]> = {
  /** The options of an interface, apart from those that the other interfaces have. */
  options(type, ...others) {
    const known = others.flatMap(membersOf).map(([name]) => name);
    const own = membersOf(type!).filter(([name]) => !known.includes(name));
    return [
      ["Option", "Meaning", "Default"],
      ...own.map(([name, comment]) => [code(name), ...split(comment, "Default:")]),
    ];
  },
  config: (prefix) => [
    ["Key", "Meaning", "Default"],
    ...configKeys()
      .filter(([key, { description }]) => key.startsWith(prefix!) && description)
      .map(([key, { description }]) => [code(key.slice(prefix!.length)), ...split(description, "Default:")]),
  ],
  errors: () => [
    ["Code", "Meaning"],
    ...membersOf("ErrorCodes").map(([name, text]) => [code(name), text.slice(0, -1)]),
  ],
  limits: () => [
    ["At most", "Of", "Past it"],
    ...Object.entries(limits)
      .toSorted(([a], [b]) => symbolOf(a).valueDeclaration!.pos - symbolOf(b).valueDeclaration!.pos)
      .map(([name, value]) => [amount(name, value), ...split(declared().commentOf(symbolOf(name)), "Past it:")]),
  ],
  settings: () => [
    ["Setting", "Meaning", "Default"],
    ...Object.entries<any>(MANIFEST.contributes.configuration.properties).map(([name, setting]) => [
      code(name),
      setting.markdownDescription ?? setting.description,
      code(JSON.stringify(setting.default)),
    ]),
  ],
  commands: () => [
    ["Command", "Does", "Options"],
    ...cliCommands().map(([name, command]) => [
      code(`${name} ${command.usage().replace("[options]", "").trim()}`.trim()),
      command.description(),
      command.options.flatMap(({ flags, hidden }) => (hidden ? [] : code(flags))).join(" "),
    ]),
  ],
};
