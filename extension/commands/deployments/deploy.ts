import * as vscode from "vscode";
import { deploymentOptions } from "../../../runtime/contracts/deployments/options";
import type { ApplicationInfo } from "../../../runtime/contracts/deployments/status";
import type { DeploymentOptions } from "../../../runtime/contracts/options/types";
import { submitDeployment, updateDeployment } from "../../../runtime/sdk/tools/deployments";
import { listed } from "../../../runtime/views/deploys";
import { reachableUrl } from "../../reachable-url";
import { targetOf } from "../../tree/row";
import type { CommandContext, CommandHandler } from "../command-context";
import { MoreOptions } from "../prompts/more-options";
import { submitOrOfferRetry } from "../prompts/offer-retry";
import { deployFit, type PickedExport, pickExport } from "../prompts/pick-export";
import { deployAndWait, isDeclared, UNDONE_BY_CONFIG } from "./deploy-outcome";
import { DEPLOY_TITLE, DeployPrompts } from "./deploy-prompts";
import { type Existing, ExistingDeployments } from "./existing-deployment";
import { openInBrowser } from "./open-in-browser";
import { scalingEdits } from "./replica-answers";

const OPTIONS_WITHOUT_PROMPT = deploymentOptions.omit("name", "application", "route", "numReplicas");

interface Answers {
  readonly name: string;
  readonly picked: PickedExport;
  readonly route: string | undefined;
  readonly numReplicas: DeploymentOptions["numReplicas"];
  readonly args: unknown[] | undefined;
  /** An option that the user has cleared is `undefined`. */
  readonly edits: DeploymentOptions;
}

export const deploy: CommandHandler = async (context, row) => {
  const { monitor, sidebar } = context;
  const query = { title: DEPLOY_TITLE, wanted: "a server or an exported class with a fetch method", fitOf: deployFit };
  const picked = await pickExport(context, query, targetOf(row));
  const more = new MoreOptions<DeploymentOptions>(DEPLOY_TITLE, OPTIONS_WITHOUT_PROMPT);
  const prompts = new DeployPrompts(context, picked, more);

  const deployed = await ExistingDeployments.read(monitor, picked);
  const name = await prompts.askName(deployed.home);
  const existing = await deployed.pickIn(name, DEPLOY_TITLE);
  more.startFrom(existing?.deployment.given);
  const others = deployed.applications.filter((application) => application.name !== name);
  const route = await prompts.askRoute(existing, name, others);
  const numReplicas = await prompts.askReplicas(existing);
  const args = await prompts.askArguments(existing);

  await submitOrOfferRetry(context, DEPLOY_TITLE, more, async () => {
    const { edits } = more;
    // The gear may have set autoscaling after a number was given, and the later wish counts.
    const isOverruled = edits.autoscaling !== undefined && numReplicas !== "auto";
    const answers = { name, picked, route, numReplicas: isOverruled ? undefined : numReplicas, args, edits };
    await sidebar.reveal();
    await (existing ? update(context, existing, answers) : create(context, answers));
  });
};

async function create(context: CommandContext, { picked, edits, ...answers }: Answers): Promise<void> {
  const { name } = answers;
  const outcome = await deployAndWait(context, { title: `Deploying ${name}`, name, target: picked.target }, () =>
    submitDeployment(context.monitor.client, picked.target, { ...edits, ...answers }),
  );
  announce(context, outcome.application, [], outcome.cautions);
}

async function update(context: CommandContext, existing: Existing, answers: Answers): Promise<void> {
  const { monitor } = context;
  const { application, deployment, isAnotherClass } = existing;
  const { name, picked, args } = answers;
  const scaling = scalingEdits(answers.numReplicas, deployment, isAnotherClass && !("autoscaling" in answers.edits));
  const options = { ...scaling, ...answers.edits };
  const route = answers.route === application.route ? undefined : answers.route;
  const names = { application: name, deployment: deployment.name };
  const deploying = { title: `Deploying ${name}`, name, deployment: deployment.name, target: picked.target };
  const outcome = await deployAndWait(context, deploying, () =>
    updateDeployment(monitor.client, names, { target: picked.target, args, route, options }),
  );

  const notes: string[] = [];
  if (isAnotherClass) notes.push(describeReplacement(existing, options));
  if (typeof deployment.scaling === "object" && typeof options.numReplicas === "number") {
    notes.push("Its autoscaling has ended.");
  }
  const isChanged = isAnotherClass || args !== undefined || route !== undefined || Object.keys(options).length > 0;
  if (isChanged && isDeclared(monitor.root, name, deployment.name)) notes.push(UNDONE_BY_CONFIG);
  announce(context, outcome.application, notes, outcome.cautions);
}

function announce(context: CommandContext, { name, url }: ApplicationInfo, notes: string[], cautions: string[]): void {
  const remarks = [...notes, ...cautions].join(" ");
  const message = `${name} is running at ${url}${remarks && `. ${remarks}`}`;
  context.notifier[cautions.length > 0 ? "warn" : "info"](message, {
    Open: () => openInBrowser(context, url),
    "Copy URL": async () => vscode.env.clipboard.writeText(await reachableUrl(url)),
  });
}

function describeReplacement({ deployment }: Existing, edits: DeploymentOptions): string {
  const kept = Object.keys(OPTIONS_WITHOUT_PROMPT.select(deployment.given)).filter((key) => !(key in edits));
  return `It has replaced ${deployment.target}${kept.length > 0 ? `, and kept its ${listed(kept)}` : ""}.`;
}
