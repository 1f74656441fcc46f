import type { Command } from "commander";
import { readConfig } from "../../code/config-file";
import type { Check } from "../../protocol/cluster";
import { messageOf, troupeError } from "../../protocol/errors";
import { count } from "../../protocol/format";
import { CONFIG_FILE } from "../../protocol/names";
import { VERSION } from "../../protocol/version";
import type { Context } from "../context";
import { checkTable, clusterTables } from "../tables";

export function addClusterCommands(program: Command, context: Context): void {
  program
    .command("clusters")
    .description("show this machine and each cluster: nodes, allocations and requests")
    .action(async () => {
      const clusters = await context.client.control.request("cluster.list", {});
      context.output.result(clusters, clusterTables(clusters));
    });

  program
    .command("doctor")
    .description("check the workspace, and try each cluster with a small task")
    .action(async () => {
      const { output } = context;
      const checks = await output.whileWaiting(examine(context), "Waiting for a test task on each cluster.");
      const failed = checks.filter(({ outcome }) => outcome === "failed").length;
      output.result(
        { checks },
        `${checkTable(checks)}\n\n${failed > 0 ? `${count(failed, "check")} failed.` : "No check failed."}`,
      );
      if (failed > 0) process.exitCode = 1;
    });
}

async function examine({ client: { control, workspace }, troupe }: Context): Promise<Check[]> {
  const check = async (name: string, attempt: () => string | Promise<string>): Promise<Check> => {
    try {
      return { subject: "workspace", name, outcome: "ok", detail: await attempt() };
    } catch (error) {
      return { subject: "workspace", name, outcome: "failed", detail: messageOf(error) };
    }
  };
  const config = await check(CONFIG_FILE, () =>
    readConfig(workspace.root) ? "" : "there is none, and none is needed",
  );
  const runtime = await check("runtime", async () => {
    const { pid, version, node, warnings } = (await troupe.status()).runtime;
    const problem =
      version === VERSION ? warnings[0] : `It is ${version}, and this command is ${VERSION}. Run "troupe stop".`;
    if (problem) throw troupeError("RUNTIME_UNAVAILABLE", problem);
    return `process ${pid}, on Node ${node.version} (${node.path})`;
  });
  const isUsable = config.outcome === "ok" && control.socket?.isOpen;
  return [config, runtime, ...(isUsable ? await control.request("cluster.examine", {}) : [])];
}
