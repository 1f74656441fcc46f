import type * as vscode from "vscode";
import { parseArguments } from "../../../runtime/base/json-input";
import { looksSecret, Scrubber } from "../../../runtime/base/secrets";
import type { ParameterList } from "../../../runtime/code/members";
import { askText } from "../prompts";
import type { WithMoreOptions } from "./quick-input";

interface ArgumentsQuestion extends WithMoreOptions {
  /** The JSON text to offer in place of the last answer. */
  readonly current?: string | undefined;
}

/** Asks for the arguments of `name`, unless it is known to take none. The last answer is offered again. */
export async function askArguments(
  { memory }: { readonly memory: vscode.Memento },
  title: string,
  name: string,
  parameters: ParameterList | undefined,
  { more, current }: ArgumentsQuestion = {},
): Promise<unknown[]> {
  // Arguments that the thing has now are not dropped unseen, even if its source no longer takes any.
  const hasCurrent = current !== undefined && current !== "[]";
  if (parameters?.texts.length === 0 && parameters.overloads.length === 0 && !hasCurrent) return [];
  // The parser is large, so it is loaded on first use and not while the extension starts.
  const { checkArguments } = await import("../../../runtime/code/check-arguments");
  const signature = `${name}(${parameters?.texts.join(", ") ?? "…"})`;
  const memoryKey = `arguments of ${signature}`;
  const value = current ?? memory.get(memoryKey, "[]");
  const text = await askText({
    title,
    prompt: `Arguments of ${signature}, as a JSON array`,
    more,
    value,
    valueSelection: [1, value.length - 1],
    problemOf: (typed) => {
      const parsed = parseArguments(typed);
      return typeof parsed === "string" ? parsed : undefined;
    },
    mismatchOf(typed) {
      const mismatch = parameters && checkArguments(parameters, parseArguments(typed) as unknown[]);
      return mismatch && { ...mismatch, text: `Arguments of ${signature}: ${mismatch.text}` };
    },
  });
  // The editor keeps its memory in a plain file, so nothing is kept if a parameter or a key looks like a secret's name,
  // or if a URL holds a password.
  const keys = text.match(/"[^"]*"(?=\s*:)/g) ?? [];
  const mayHoldSecret =
    [...(parameters?.texts ?? []), ...keys].some(looksSecret) || new Scrubber().scrub(text) !== text;
  if (!mayHoldSecret) await memory.update(memoryKey, text.trim());
  return parseArguments(text) as unknown[];
}
