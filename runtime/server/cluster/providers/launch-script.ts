import { shellWord } from "../../../base/shell-word";

/** The commands of the node agent. `node-agent/main.ts` describes them. */
export type AgentCommand = "job" | "allocation" | "probe";

export interface LaunchScriptOptions {
  /** The user's own lines of shell, which are run as they are. */
  readonly setup: readonly string[];
  /** The Node executable. */
  readonly node: string;
  /** The node agent's file: an absolute path, or one relative to the folder in which the script starts. */
  readonly program: string;
  /** The folder to work in, if the node has it. */
  readonly cwd: string;
  readonly command: AgentCommand;
  /** The argument of each task. */
  readonly tasks: readonly string[];
}

/** The steps of the script that can fail, and the code that the script then exits with. */
const EXIT_CODES = { folder: 66, setup: 70, node: 127 };
export type LaunchStep = keyof typeof EXIT_CODES;

/** A provider reports no exit code, so a probe's script also prints the failed step, on a line with this beginning. */
const FAILED_STEP_MARK = "troupe-failed-step ";

/** Set to the time at which the engine started the script, which is when the task's time limit began. */
export const LAUNCHED_VARIABLE = "TROUPE_LAUNCHED_S";

/**
 * The `bash` script that every task on a cluster runs. It picks the task's argument, runs the user's setup, and starts
 * the node agent. It ends in `exec`, so that the engine's signals and the exit code are Node's and not the shell's.
 */
export function launchScript({ setup, node, program, cwd, command, tasks }: LaunchScriptOptions): string {
  const fail = (step: LaunchStep, message: string): string => {
    const mark = command === "probe" ? `echo ${FAILED_STEP_MARK}${step} >&2; ` : "";
    return `{ echo ${shellWord(`[troupe] ${message}`)} >&2; ${mark}exit ${EXIT_CODES[step]}; }`;
  };
  const noProgram = fail("folder", `This node cannot see ${program}. Set "folder" to one that all nodes share.`);
  const noNode = fail("node", `There is no ${node} on this node. Set "node", or load it in "setup".`);
  return [
    "#!/bin/bash",
    `export ${LAUNCHED_VARIABLE}=$(date +%s)`,
    `troupe_program=${program.startsWith("/") ? "" : '"$PWD"/'}${shellWord(program)}`,
    `troupe_tasks=(${tasks.map(shellWord).join(" ")})`,
    // `set --` clears the script's arguments, which a file that the setup sources would take for its own.
    "troupe_task=${troupe_tasks[${1:-${SLURM_ARRAY_TASK_ID:-0}}]}; set --",
    `[ -f "$troupe_program" ] || ${noProgram}`,
    `cd ${shellWord(cwd)} 2>/dev/null`,
    ...setup.map((line, index) => `{\n${line}\n} || ${fail("setup", `Line ${index + 1} of "setup" failed.`)}`),
    `command -v ${shellWord(node)} >/dev/null || ${noNode}`,
    `exec ${shellWord(node)} "$troupe_program" ${command} "$troupe_task"`,
    "",
  ].join("\n");
}

/** The step that a line of a task's output marks as failed, if it is such a line. */
export function failedStepIn(line: string): LaunchStep | undefined {
  const steps = Object.keys(EXIT_CODES) as LaunchStep[];
  return steps.find((step) => line === FAILED_STEP_MARK + step);
}
