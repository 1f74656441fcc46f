import type { Command } from "commander";
import type { Context } from "../context";
import { clusterTables } from "../status-tables";

export function addClusterCommands(program: Command, context: Context): void {
  program
    .command("clusters")
    .description("show this machine and each cluster: nodes, allocations and requests")
    .action(async () => {
      const clusters = await context.client.control.request("cluster.list", {});
      context.output.result(clusters, clusterTables(clusters));
    });
}
