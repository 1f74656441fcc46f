import { messageOf } from "../../../base/thrown";
import { runJobSupervisor } from "../../jobs/job-supervisor";
import { runAgent } from "./agent";
import { runProbe } from "./probe";

// Usage: node-agent.js allocation | job <job folder> | probe <file>. It is what an engine starts, and it runs no user code.
const COMMANDS: Record<string, (argument: string) => Promise<void>> = {
  allocation: runAgent,
  job: runJobSupervisor,
  probe: runProbe,
};
const MIN_MAJOR = 20;

async function main([command = "", argument = ""]: string[]): Promise<void> {
  if (parseInt(process.versions.node, 10) < MIN_MAJOR) {
    throw new Error(`This node has Node ${process.versions.node}, and Troupe needs ${MIN_MAJOR} or later. Set "node".`);
  }
  await COMMANDS[command]?.(argument);
}

main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(`[troupe] ${messageOf(error)}`);
  process.exit(1);
});
