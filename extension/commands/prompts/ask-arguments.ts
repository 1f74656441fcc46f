import type * as vscode from "vscode";
import { parseArguments } from "../../../runtime/base/json-input";
import type { ParameterList } from "../../../runtime/code/members";
import { askText } from "../prompts";
import { argumentsText, mayHoldSecret, readArguments } from "./arguments-text";
import type { WithMoreOptions } from "./quick-input";
import { StandIns } from "./stand-ins";

interface ArgumentsQuestion extends WithMoreOptions {
  /** The arguments that the thing has now, and its variables. Whatever the user leaves as it is keeps its value. */
  readonly current?: { readonly args: readonly unknown[]; readonly env?: Record<string, string> } | undefined;
}

/** Asks for the arguments of `name`, unless it is known to take none. It offers the `current` ones, or else the last answer. */
export async function askArguments(
  { memory }: { readonly memory: vscode.Memento },
  title: string,
  name: string,
  parameters: ParameterList | undefined,
  { more, current }: ArgumentsQuestion = {},
): Promise<unknown[]> {
  const takesNone = parameters?.texts.length === 0 && parameters.overloads.length === 0;
  // Arguments that the thing has now are not dropped unseen, even if its source no longer takes any.
  if (takesNone && !current?.args.length) return [];
  // The parser is large, so it is loaded on first use and not while the extension starts.
  const { checkArguments } = await import("../../../runtime/code/check-arguments");
  const written = parameters?.texts ?? [];
  const signature = `${name}(${parameters ? written.join(", ") : "…"})`;
  const memoryKey = `arguments of ${signature}`;
  const standIns = current && new StandIns(current.env);
  const value = standIns ? argumentsText(current.args, written, standIns) : memory.get(memoryKey, "[]");
  const text = await askText({
    title,
    prompt: `Arguments of ${signature}, as a JSON array`,
    more,
    value,
    valueSelection: [1, value.length - 1],
    problemOf: (typed) => readArguments(typed, standIns).problem,
    mismatchOf(typed) {
      const mismatch = parameters && checkArguments(parameters, parseArguments(typed) as unknown[]);
      return mismatch && { ...mismatch, text: `Arguments of ${signature}: ${mismatch.text}` };
    },
  });
  // The editor keeps its memory in a plain file. Arguments that a program gave may hold secrets under any name.
  if (!current && !mayHoldSecret(text, written)) await memory.update(memoryKey, text.trim());
  return (readArguments(text, standIns) as { value: unknown[] }).value;
}
