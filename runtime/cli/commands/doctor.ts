import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { messageOf } from "../../base/thrown";
import { count } from "../../base/words";
import { configNameOf, readWrittenConfig, useConfigFile } from "../../code/config-file";
import type { Check } from "../../contracts/cluster/status";
import type { WrittenConfig } from "../../contracts/config";
import { troupeError } from "../../contracts/errors/errors";
import type { Health, Status } from "../../contracts/status";
import { VERSION } from "../../contracts/version";
import { countsOf, judge } from "../../views/health";
import { joinNotes } from "../../views/notes";
import { describeProcess } from "../../views/runtime";
import type { Context } from "../context";
import { checkTable } from "../status-tables";

const SETTLE_MS = 5000;
const POLL_MS = 100;
const OUTCOMES: Record<Health["state"], Check["outcome"]> = {
  HEALTHY: "ok",
  NEEDS_ATTENTION: "warning",
  UPDATING: "unknown",
  UNHEALTHY: "failed",
};

export function addDoctorCommand(program: Command, context: Context): void {
  program
    .command("doctor")
    .description("check the workspace, and try each cluster with a small task")
    .action(async () => {
      const { output } = context;
      const checks = await output.whileWaiting(examine(context), "Waiting for a test task on each cluster.");
      const failed = checks.filter(({ outcome }) => outcome === "failed").length;
      output.result({ checks }, `${checkTable(checks)}\n\n${summaryOf(failed, checks)}`);
      if (failed > 0) process.exitCode = 1;
    });
}

function summaryOf(failed: number, checks: readonly Check[]): string {
  if (failed > 0) return `${count(failed, "check")} failed.`;
  const isAllOk = checks.every(({ outcome }) => outcome === "ok");
  return isAllOk ? "No check failed." : "No check failed, but not all is well: see above.";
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
  const runtime = await check("runtime", async () => {
    const status = await troupe.status();
    const { version, configFile } = status.runtime;
    useConfigFile(workspace.root, configFile);
    if (version !== VERSION) {
      throw troupeError("RUNTIME_UNAVAILABLE", `It is ${version}, and this command is ${VERSION}. Run "troupe stop".`);
    }
    return describeProcess(status.runtime);
  });
  const config = await check(configNameOf(workspace.root), () =>
    readWrittenConfig(workspace.root) ? "" : "there is none, and none is needed",
  );
  if (config.outcome !== "ok" || !control.socket?.isOpen) return [config, runtime];
  const health = await checkHealth(context);
  const clusters = await control.request("cluster.examine", {});
  const status = await troupe.status();
  const file = withUnreadClusters(config, status) ?? withUndeployed(config, readWrittenConfig(workspace.root), status);
  return [file, runtime, health, ...clusters];
}

/** A sound file may need a variable that the runtime lacks, and its clusters have then not been tried. */
function withUnreadClusters(check: Check, { runtime }: Status): Check | undefined {
  const detail = runtime.configProblem;
  return detail ? { ...check, outcome: "failed", detail } : undefined;
}

/** A sound file is no proof that it can be deployed, or has been. */
function withUndeployed(check: Check, config: WrittenConfig | undefined, status: Status): Check {
  const absent = (declared: object | undefined, present: readonly { name: string | null }[]): string[] =>
    Object.keys(declared ?? {}).filter((name) => !present.some((each) => each.name === name));
  const names = [
    ...absent(config?.applications, status.applications),
    ...absent(config?.actors, status.actors),
    ...absent(config?.families, status.actors),
    ...absent(config?.batchers, status.batchers),
    ...absent(config?.schedules, status.schedules),
  ];
  if (names.length === 0) return check;
  return {
    ...check,
    outcome: "warning",
    detail: `Declared, but not deployed: ${names.join(", ")}. Run "troupe deploy".`,
  };
}

/** The doctor may just have started the runtime, so what is still starting gets a moment. */
async function checkHealth({ troupe }: Context): Promise<Check> {
  const deadlineMs = performance.now() + SETTLE_MS;
  let status = await troupe.status();
  while (judge(status).state === "UPDATING" && performance.now() < deadlineMs) {
    await sleep(POLL_MS);
    status = await troupe.status();
  }
  const { state, problems, cautions } = judge(status);
  const messages = [...problems, ...cautions].map(({ message }) => message);
  const detail = state === "HEALTHY" ? countsOf(status) : joinNotes(messages);
  return { subject: "workspace", name: "health", outcome: OUTCOMES[state], detail };
}
