import * as vscode from "vscode";
import { displayPath } from "../../../runtime/contracts/errors/stack";
import { askText, choose } from "../prompts";
import { looksLikeData } from "./data-files";
import type { WithMoreOptions } from "./quick-input";

const DATA_FILES = "**/*.{csv,CSV,tsv,TSV,jsonl,ndjson,parquet,arrow,feather,gz}";
const MAX_LISTED_FILES = 500;

/** Asks for a path or a pattern, relative to `root`. `what` completes the prompts, as "the input" does. */
export async function pickDataFile(
  title: string,
  what: string,
  root: string,
  { more }: WithMoreOptions = {},
): Promise<string> {
  // JSON files are searched for apart, and come last, because a project may have hundreds that hold no rows.
  const paths = [...(await findData(root, DATA_FILES)), ...(await findData(root, "**/*.json"))];
  if (paths.length > 0) {
    const chosen = await choose<string | undefined>(
      title,
      `Pick ${what}`,
      [
        ...paths.map((value) => ({ label: value, value })),
        { label: "Another file, a folder or a pattern…", value: undefined },
      ],
      { more },
    );
    if (chosen) return chosen;
  }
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
