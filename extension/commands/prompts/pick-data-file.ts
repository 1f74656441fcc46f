import * as vscode from "vscode";
import { displayPath } from "../../../runtime/contracts/errors/stack";
import { askText, type Choice, choose } from "../prompts";
import { looksLikeData } from "./data-files";
import type { WithMoreOptions } from "./quick-input";

const DATA_FILES = "**/*.{csv,CSV,tsv,TSV,jsonl,ndjson,parquet,arrow,feather,gz}";
const MAX_LISTED_FILES = 500;
const ANOTHER = Symbol("another path");

/** Asks for a path or a pattern, relative to `root`. `what` completes the prompts, as "the input" does. */
export async function pickDataFile(
  title: string,
  what: string,
  root: string,
  { more }: WithMoreOptions = {},
): Promise<string> {
  const choices = await fileChoices(root);
  const chosen = choices.length > 1 ? await choose(title, `Pick ${what}`, choices, { more }) : ANOTHER;
  return chosen === ANOTHER ? askPath(title, what, { more }) : chosen;
}

/** Like `pickDataFile`, with one more choice, which gives `undefined`. */
export async function pickDataFileOr(
  other: Omit<Choice<unknown>, "value">,
  title: string,
  what: string,
  root: string,
  { more }: WithMoreOptions = {},
): Promise<string | undefined> {
  const choices = [...(await fileChoices(root)), { ...other, value: undefined }];
  const chosen = await choose<string | typeof ANOTHER | undefined>(title, `Pick ${what}`, choices, { more });
  return chosen === ANOTHER ? askPath(title, what, { more }) : chosen;
}

async function fileChoices(root: string): Promise<Choice<string | typeof ANOTHER>[]> {
  // JSON files are searched for apart, and come last, because a project may have hundreds that hold no rows.
  const paths = [...(await findData(root, DATA_FILES)), ...(await findData(root, "**/*.json"))];
  return [
    ...paths.map((value) => ({ label: value, value })),
    { label: "Another file, a folder or a pattern…", value: ANOTHER },
  ];
}

function askPath(title: string, what: string, { more }: WithMoreOptions): Promise<string> {
  const problemOf = (text: string): string | undefined => (text.trim() ? undefined : "Give a path.");
  return askText({
    title,
    prompt: `A file, a folder or a pattern for ${what}`,
    placeHolder: "data/*.csv",
    problemOf,
    more,
  });
}

async function findData(root: string, glob: string): Promise<string[]> {
  const pattern = new vscode.RelativePattern(root, glob);
  const found = await vscode.workspace.findFiles(pattern, "**/{node_modules,.*}/**", MAX_LISTED_FILES);
  return found
    .map(({ fsPath }) => displayPath(fsPath, root))
    .filter(looksLikeData)
    .sort();
}
