import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import { readConfig } from "../../code/config-file";
import type { Check } from "../../contracts/cluster/status";
import { troupeError } from "../../contracts/errors/errors";
import { CONFIG_FILE } from "../../contracts/names";
import { VERSION } from "../../contracts/version";
import { healthOf } from "../../views/health";
import type { Context } from "../context";
import { checkTable } from "../tables";

const SETTLE_MS = 5000;
const POLL_MS = 100;

export function addDoctorCommand(program: Command, context: Context): void {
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

async function examine(context: Context): Promise<Check[]> {
  const { troupe } = context;
  const { control, workspace } = context.client;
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
  if (config.outcome !== "ok" || !control.socket?.isOpen) return [config, runtime];
  return [config, runtime, await checkHealth(context), ...(await control.request("cluster.examine", {}))];
}

/** The doctor may just have started the runtime, so what is still starting gets a moment. */
async function checkHealth({ troupe }: Context): Promise<Check> {
  const heading = { subject: "workspace", name: "health" };
  for (const deadlineMs = performance.now() + SETTLE_MS; ; await sleep(POLL_MS)) {
    const health = healthOf(await troupe.status());
    if (health.kind === "healthy") return { ...heading, outcome: "ok", detail: health.counts };
    if (health.kind === "updating" && performance.now() < deadlineMs) continue;
    const detail = health.problems.map(({ text }) => text).join(" · ");
    return { ...heading, outcome: health.kind === "updating" ? "unknown" : "failed", detail };
  }
}
