import * as vscode from "vscode";
import type { FoundExport } from "../../runtime/code/find-exports";
import { troupeError } from "../../runtime/protocol/errors";
import { deploymentNameProblem, routeProblem } from "../../runtime/protocol/names";
import type { ApplicationInfo } from "../../runtime/protocol/status";
import { deployAndWait } from "../../runtime/sdk/deployments/deployments";
import type { Row } from "../tree/rows";
import { pickExport } from "./pick-export";
import { askArguments, askText, choose, confirm, saveEdits, working } from "./prompts";
import type { CommandHandler } from "./tools";

export const deploy: CommandHandler = async (tools, row) => {
  const { monitor, notifier, sidebar } = tools;
  const title = "Deploy";
  const picked = await pickExport(
    tools,
    { title, wanted: "an exported class with a fetch method", rank },
    applicationOf(row) && row?.target,
  );
  const name =
    applicationOf(row)?.name ??
    (await askText({
      title,
      prompt: "The application's name. An application of that name is updated",
      value: picked.name,
      problemOf: (text) => sentence("The name", deploymentNameProblem(text)),
    }));

  // An answer left empty lets the class's `static options` decide.
  const existing = monitor.status?.applications.find((application) => application.name === name);
  const route = await askText({
    title,
    prompt: "The path to serve it at",
    value: existing?.route ?? "",
    placeHolder: `/${name}, unless the class says otherwise`,
    problemOf(text) {
      const holder = monitor.status?.applications.find((other) => other.route === text && other.name !== name);
      return text ? sentence("The route", holder ? `belongs to "${holder.name}"` : routeProblem(text)) : undefined;
    },
  });
  const replicas = await askText({
    title,
    prompt: "How many replicas to run",
    value: String(existing?.deployments[0]?.targetReplicas ?? ""),
    placeHolder: "1, unless the class says otherwise",
    problemOf: (text) => (/^([1-9]\d{0,2})?$/.test(text.trim()) ? undefined : "Give a whole number from 1 to 999."),
  });
  const isClass = (picked.found?.kind ?? "class") === "class";
  const args = isClass ? await askArguments(title, `new ${picked.name}`, picked.found?.parameters) : [];

  await saveEdits();
  await sidebar.reveal();
  const options = { name, route: route || undefined, numReplicas: Number(replicas) || undefined, args };
  const { url } = await working(`Deploying ${name}`, () => deployAndWait(monitor.client, picked.target, options));
  notifier.info(`${name} is running at ${url}`, {
    Open: () => vscode.env.openExternal(vscode.Uri.parse(url)),
    "Copy URL": () => vscode.env.clipboard.writeText(url),
  });
};

export const deleteApplication: CommandHandler = async ({ monitor }, row) => {
  const { control } = monitor.client;
  const pick = async (): Promise<ApplicationInfo> => {
    const { applications } = await control.request("status.get", {});
    if (applications.length === 0)
      throw troupeError("APPLICATION_NOT_FOUND", 'There is no application yet. Run "Troupe: Deploy" first.');
    return choose(
      "Delete Application",
      "Pick an application",
      applications.map((value) => ({ label: value.name, description: value.url, value })),
    );
  };
  const { name, url } = applicationOf(row) ?? (await pick());
  await confirm(
    `Delete application "${name}"?`,
    `It finishes its requests, and then ${url} stops answering.`,
    "Delete",
  );
  await working(`Deleting ${name}`, () => control.request("deployments.delete", { name }));
};

/** What answers HTTP comes first. A function counts only if it looks as if it takes a request. */
function rank({ kind, name, methods, parameters }: FoundExport): number | undefined {
  if (kind === "class") return methods.some((method) => method.name === "fetch") ? 0 : 1;
  return kind === "object" || name === "fetch" || /^req|: Request\b/.test(parameters[0] ?? "") ? 0 : undefined;
}

function applicationOf(row: Row | undefined): ApplicationInfo | undefined {
  return row && "application" in row.subject ? row.subject.application : undefined;
}

function sentence(subject: string, problem: string | undefined): string | undefined {
  return problem && `${subject} ${problem}.`;
}
