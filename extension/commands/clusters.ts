import { existsSync } from "node:fs";
import { applyEdits, modify } from "jsonc-parser";
import * as vscode from "vscode";
import { configPathOf } from "../../runtime/code/config-file";
import type { Check, ClusterInfo } from "../../runtime/contracts/cluster/status";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { CONFIG_FILE } from "../../runtime/contracts/names";
import { editorUriOf } from "../editor-uri";
import { runCli } from "../run-cli";
import type { Row } from "../tree/row";
import type { CommandContext, CommandHandler } from "./command-context";
import { choose } from "./prompts";
import { working } from "./prompts/progress";

export const addCluster: CommandHandler = async ({ monitor }) => {
  const entry = await choose("Add Cluster", "Pick the engine", [
    {
      label: "Ray",
      description: "through its dashboard's address",
      value: { type: "ray", address: "http://127.0.0.1:8265" },
    },
    { label: "Slurm", description: "from a window on its login node", value: { type: "slurm" } },
    { label: "Rehearsal", description: "processes of this machine stand in for nodes", value: { type: "local" } },
  ]);
  const uri = editorUriOf(configPathOf(monitor.root));
  if (!existsSync(uri.fsPath)) await vscode.workspace.fs.writeFile(uri, Buffer.from("{}\n"));
  const editor = await vscode.window.showTextDocument(uri);
  const text = editor.document.getText();
  const base = entry.type === "local" ? "rehearsal" : entry.type;
  let name = base;
  for (let number = 2; text.includes(`"${name}":`); number++) name = `${base}-${number}`;
  const edits = modify(text, ["clusters", name], entry, { formattingOptions: { insertSpaces: true, tabSize: 2 } });
  await editor.edit((edit) => {
    const wholeFile = new vscode.Range(0, 0, editor.document.lineCount, 0);
    edit.replace(wholeFile, applyEdits(text, edits));
  });
  await editor.document.save();
  await monitor.start();
};

export const openClusterDashboard: CommandHandler = async (context, row) => {
  const { dashboardUrl } = await pickRayCluster(context, row, "Open Ray Dashboard");
  await vscode.env.openExternal(vscode.Uri.parse(dashboardUrl ?? ""));
};

export const setClusterToken: CommandHandler = async (context, row) => {
  const title = "Set Cluster Token";
  const cluster = await pickRayCluster(context, row, title);
  const prompt = "The token is kept in the editor's secret storage. Leave it empty to remove it.";
  const token = await vscode.window.showInputBox({
    title,
    prompt,
    placeHolder: cluster.dashboardUrl ?? "",
    password: true,
    ignoreFocusOut: true,
  });
  if (token !== undefined) await context.clusters.setToken(context.monitor, cluster, token.trim());
};

export const runDoctor: CommandHandler = async ({ monitor, inspector }) => {
  const { checks } = await working("Checking the workspace and its clusters", () =>
    runCli<{ checks: Check[] }>(monitor, ["doctor"]),
  );
  const lines = checks.map(
    ({ subject, name, outcome, detail }) => `${outcome.padEnd(8)}${subject}: ${name}${detail && `\n        ${detail}`}`,
  );
  await inspector.showText("Troupe doctor", "doctor", lines.join("\n"));
};

async function pickRayCluster({ monitor }: CommandContext, row: Row | undefined, title: string): Promise<ClusterInfo> {
  if (row?.subject.kind === "cluster") return row.subject.cluster;
  const status = await monitor.client.control.request("status.get", {});
  const clusters = status.clusters.filter(({ type }) => type === "ray");
  if (!clusters[0]) {
    throw troupeError("CLUSTER_NOT_FOUND", `${CONFIG_FILE} names no Ray cluster. Run "Troupe: Add Cluster".`);
  }
  const choices = clusters.map((value) => ({ label: value.name, description: value.dashboardUrl ?? "", value }));
  return clusters.length === 1 ? clusters[0] : choose(title, "Pick a cluster", choices);
}
