import { Command } from "commander";
import { DEFAULT_NAMESPACE } from "../contracts/names";
import { VERSION } from "../contracts/version";
import { addActorCommands } from "./commands/actors";
import { addBatcherCommands } from "./commands/batchers";
import { addClusterCommands } from "./commands/clusters";
import { addDataCommand } from "./commands/data";
import { addDeploymentCommands } from "./commands/deployments";
import { addDoctorCommand } from "./commands/doctor";
import { addJobTableCommand } from "./commands/job-table";
import { addJobCommands } from "./commands/jobs";
import { addLogsCommand } from "./commands/logs";
import { addRunCommand } from "./commands/run";
import { addRuntimeCommands } from "./commands/runtime";
import { addScheduleCommands } from "./commands/schedules";
import { addServeCommand } from "./commands/serve";
import { Context } from "./context";

/** The command line's grammar. Wrong usage throws a `CommanderError`, and is left to the caller to print. */
export function createProgram(): { program: Command; context: Context } {
  const program = new Command("troupe")
    .description("Run plain TypeScript as named actors, HTTP deployments, data pipelines and jobs.")
    .version(VERSION)
    .option("--workspace <folder>", "the project (default: the nearest folder upward that uses Troupe, or this one)")
    .option("--namespace <name>", `the namespace of actors' names (default: "${DEFAULT_NAMESPACE}")`)
    .option("--json", "print exactly one JSON value")
    .exitOverride()
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => undefined });
  const context = new Context(program);
  const groups = [
    addRuntimeCommands,
    addServeCommand,
    addRunCommand,
    addActorCommands,
    addDeploymentCommands,
    addBatcherCommands,
    addDataCommand,
    addJobCommands,
    addJobTableCommand,
    addScheduleCommands,
    addClusterCommands,
    addDoctorCommand,
    addLogsCommand,
  ];
  for (const add of groups) add(program, context);
  return { program, context };
}
