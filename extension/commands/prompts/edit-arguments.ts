import type * as vscode from "vscode";
import type { ParameterList } from "../../../runtime/code/members";
import { askArguments } from "./ask-arguments";
import { KeptArguments } from "./kept-arguments";
import type { WithMoreOptions } from "./quick-input";

interface PresentArguments extends WithMoreOptions {
  readonly args: readonly unknown[];
  /** The variables of whatever has these arguments. */
  readonly env: Record<string, string> | undefined;
}

/** Arguments that a program gave may hold secrets under any name, and a stand-in means nothing to a later prompt. */
const NO_MEMORY: vscode.Memento = {
  keys: () => [],
  get: <T>(_key: string, fallback?: T) => fallback,
  update: () => Promise.resolve(),
};

/** Like `askArguments`, for something that has arguments already. Whatever the user leaves as it is keeps its value. */
export async function editArguments(
  title: string,
  name: string,
  parameters: ParameterList | undefined,
  { args, env, more }: PresentArguments,
): Promise<unknown[]> {
  const kept = new KeptArguments(args, parameters?.texts, env);
  return kept.restore(await askArguments({ memory: NO_MEMORY }, title, name, parameters, { more, current: kept.text }));
}
