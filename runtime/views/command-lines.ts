import { shellWord } from "../base/shell-word";
import { DEFAULT_NAMESPACE } from "../contracts/names";

/** A command as the user would type it, for a message that gives the next step. */
export function commandLine(...words: string[]): string {
  const typed = words.map((word) => (/^[\w./:-]+$/.test(word) ? word : shellWord(word)));
  return ["troupe", ...typed].join(" ");
}

export function actorCommand(verb: string, name: string, namespace: string, flags: readonly string[] = []): string {
  const flag = namespace === DEFAULT_NAMESPACE ? [] : ["--namespace", namespace];
  return commandLine("actor", verb, name, ...flag, ...flags);
}
