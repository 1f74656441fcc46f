import { shellWord } from "../../../base/shell-word";

export interface ScriptParts {
  /** The user's own lines of shell, which are run as they are. */
  readonly setup: readonly string[];
  readonly node: string;
  /** An absolute path, or one relative to the script. */
  readonly program: string;
  /** The folder to work in, where the node has it. */
  readonly cwd: string;
  readonly command: string;
  /** The argument of each task. */
  readonly tasks: readonly string[];
}

/** Set to the time at which the engine started the script, which is when its time limit began. */
export const LAUNCHED_VARIABLE = "TROUPE_LAUNCHED_S";

/** It ends in `exec`, so that the engine's signals and the exit code are Node's and not the shell's. */
export function launchScript({ setup, node, program, cwd, command, tasks }: ScriptParts): string {
  const fail = (text: string, code: number): string => `{ echo ${shellWord(`[troupe] ${text}`)} >&2; exit ${code}; }`;
  return [
    "#!/bin/bash",
    `export ${LAUNCHED_VARIABLE}=$(date +%s)`,
    `troupe_program=${program.startsWith("/") ? "" : '"$PWD"/'}${shellWord(program)}`,
    `troupe_tasks=(${tasks.map(shellWord).join(" ")})`,
    "troupe_task=${troupe_tasks[${1:-${SLURM_ARRAY_TASK_ID:-0}}]}; set --",
    `[ -f "$troupe_program" ] || ${fail(`This node cannot see ${program}. Set "folder" to one that all nodes share.`, 66)}`,
    `cd ${shellWord(cwd)} 2>/dev/null`,
    ...setup.map((line, index) => `{\n${line}\n} || ${fail(`Line ${index + 1} of "setup" failed.`, 70)}`),
    `command -v ${shellWord(node)} >/dev/null || ${fail(`There is no ${node} on this node. Set "node", or load it in "setup".`, 127)}`,
    `exec ${shellWord(node)} "$troupe_program" ${command} "$troupe_task"`,
    "",
  ].join("\n");
}
