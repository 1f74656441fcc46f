import { messageOf } from "../../../base/thrown";
import { runJobSupervisor } from "../../jobs/cluster/job-supervisor";
import type { AgentCommand } from "../providers/launch-script";
import { runAgent } from "./agent";
import { runProbe } from "./probe";

// The node agent is the program that every task on a cluster runs. It loads no user code itself. Its commands are:
//
//   node-agent.js allocation        holds an allocation, and starts workers in it for the runtime
//   node-agent.js job <job folder>  supervises one job, as the runtime's queue does for a job on its own machine
//   node-agent.js probe <file>      checks the node for `troupe doctor`
const COMMANDS: Partial<Record<string, (argument: string) => Promise<void>>> = {
  allocation: runAgent,
  job: runJobSupervisor,
  probe: runProbe,
} satisfies Record<AgentCommand, unknown>;
const MIN_NODE_MAJOR = 20;

async function main([command = "", argument = ""]: string[]): Promise<void> {
  if (parseInt(process.versions.node, 10) < MIN_NODE_MAJOR) {
    throw new Error(
      `This node has Node ${process.versions.node}, and Troupe needs ${MIN_NODE_MAJOR} or later. Set "node".`,
    );
  }
  await COMMANDS[command]?.(argument);
}

main(process.argv.slice(2)).catch((error: unknown) => {
  console.error(`[troupe] ${messageOf(error)}`);
  process.exit(1);
});
