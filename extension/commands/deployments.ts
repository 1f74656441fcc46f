import * as vscode from "vscode";
import type { FoundExport } from "../../runtime/code/find-exports";
import { CONFIG_FILE, deploymentNameProblem, routeProblem } from "../../runtime/contracts/names";
import { submitDeployment, untilRunning } from "../../runtime/sdk/tools/deployments";
import { untilDeployed } from "../../runtime/sdk/tools/until-deployed";
import { reachableUrl } from "../reachable-url";
import { targetOf } from "../tree/row";
import type { CommandHandler } from "./command-context";
import { pickApplication, pickDeployment } from "./pick-deployment";
import { canDeploy, pickExport } from "./pick-export";
import { askArguments, askText, confirm, saveEdits, working } from "./prompts";

export const deploy: CommandHandler = async (context, row) => {
  const { monitor, notifier, sidebar } = context;
  const title = "Deploy";
  const picked = await pickExport(
    context,
    { title, wanted: "an exported class with a fetch method", rank },
    targetOf(row),
  );
  const name = await askText({
    title,
    prompt: "The application's name. An application of that name is updated",
    value: picked.name,
    problemOf: (text) => sentence("The name", deploymentNameProblem(text)),
  });

  // An answer left empty lets the class's `static options` decide.
  const existing = monitor.status?.applications.find((application) => application.name === name);
  const route = await askText({
    title,
    prompt: "The path to serve it at",
    value: existing?.route ?? "",
    placeHolder: `/${name}, unless the class says otherwise`,
    problemOf(text) {
      if (!text) return undefined;
      const holder = monitor.status?.applications.find((other) => other.route === text && other.name !== name);
      return sentence("The route", holder ? `belongs to "${holder.name}"` : routeProblem(text));
    },
  });
  const ingress = existing?.deployments[0];
  const replicas = await askText({
    title,
    prompt: "How many replicas to run",
    value: ingress && !ingress.isAutoscaled ? String(ingress.targetReplicas) : "",
    placeHolder: "1, unless the class says otherwise",
    problemOf: replicasProblem,
  });
  const isClass = (picked.found?.kind ?? "class") === "class";
  const args = isClass ? await askArguments(context, title, `new ${picked.name}`, picked.found?.parameters) : [];

  await saveEdits();
  await sidebar.reveal();
  const options = { name, route: route || undefined, numReplicas: Number(replicas) || undefined, args };
  const { url } = await working(`Deploying ${name}`, async () => {
    const { application } = await submitDeployment(monitor.client, picked.target, options);
    return untilRunning(monitor.client, application);
  });
  notifier.info(`${name} is running at ${url}`, {
    Open: () => vscode.env.openExternal(vscode.Uri.parse(url)),
    "Copy URL": async () => vscode.env.clipboard.writeText(await reachableUrl(url)),
  });
};

export const deployConfig: CommandHandler = async ({ monitor, notifier, sidebar }) => {
  const { client } = monitor;
  await saveEdits();
  const applied = await working(`Reading ${CONFIG_FILE}`, () => client.control.request("config.apply", {}));
  await sidebar.reveal();
  const { cautions } = await working("Deploying", () => untilDeployed(client, applied));
  notifier.info([`Everything in ${CONFIG_FILE} is running.`, ...applied.notes, ...cautions].join(" "));
};

export const redeploy: CommandHandler = async (context, row) => {
  const { client } = context.monitor;
  const { name } = await pickApplication(context, row, "Redeploy");
  const deployment = row?.subject.kind === "deployment" ? row.subject.deployment.name : undefined;
  await saveEdits();
  await working(`Redeploying ${name}`, async () => {
    await client.control.request("deployments.redeploy", { name, deployment });
    await untilRunning(client, name, deployment);
  });
};

export const scaleDeployment: CommandHandler = async (context, row) => {
  const title = "Scale Deployment";
  const application = await pickApplication(context, row, title);
  const { name, targetReplicas, isAutoscaled } = await pickDeployment(application, row, title);
  const replicas = await askText({
    title,
    prompt: `How many replicas of ${name} to run${isAutoscaled ? ". A fixed number ends its autoscaling" : ""}`,
    value: String(Math.max(1, targetReplicas)),
    // Unlike in "Deploy", an empty answer is refused.
    problemOf: (text) => replicasProblem(text || "none"),
  });
  await context.monitor.client.control.request("deployments.scale", {
    application: application.name,
    deployment: name,
    numReplicas: Number(replicas),
  });
};

export const startWatching: CommandHandler = async ({ watcher, notifier }) => {
  await watcher.set(true);
  notifier.info("A save now redeploys what it affects.");
};

export const stopWatching: CommandHandler = ({ watcher }) => watcher.set(false);

export const deleteApplication: CommandHandler = async (context, row) => {
  const { control } = context.monitor.client;
  const { name, url } = await pickApplication(context, row, "Delete Application");
  await confirm(
    `Delete application "${name}"?`,
    `It finishes its requests, and then ${url} stops answering.`,
    "Delete",
  );
  await working(`Deleting ${name}`, () => control.request("deployments.delete", { name }));
};

/** A class without a `fetch` method cannot answer HTTP, so it comes last. */
function rank(found: FoundExport): number | undefined {
  if (!canDeploy(found)) return undefined;
  const lacksFetch = found.kind === "class" && !found.methods.some(({ name }) => name === "fetch");
  return lacksFetch ? 1 : 0;
}

function replicasProblem(text: string): string | undefined {
  return /^([1-9]\d{0,2})?$/.test(text.trim()) ? undefined : "Give a whole number from 1 to 999.";
}

function sentence(subject: string, problem: string | undefined): string | undefined {
  return problem && `${subject} ${problem}.`;
}
