import { count } from "../../runtime/base/words";
import { MAX_REPLICAS } from "../../runtime/contracts/limits";
import { CONFIG_FILE } from "../../runtime/contracts/names";
import { describeRollback, listed } from "../../runtime/views/deploys";
import { applicable } from "../../runtime/views/notes";
import type { CommandHandler } from "./command-context";
import { deployAndWait, isDeclared, UNDONE_BY_CONFIG } from "./deployments/deploy-outcome";
import { pickApplication, pickDeployment } from "./deployments/pick-deployment";
import { askWholeNumber, confirm } from "./prompts";
import { working } from "./prompts/progress";
import { saveEdits } from "./prompts/save-edits";

export { deploy } from "./deployments/deploy";
export { deployConfig } from "./deployments/deploy-config";

export const redeploy: CommandHandler = async (context, row) => {
  const { control } = context.monitor.client;
  const { name } = await pickApplication(context, row, "Redeploy");
  const deployment = row?.subject.kind === "deployment" ? row.subject.deployment.name : undefined;
  await saveEdits();
  const { cautions } = await deployAndWait(context, { title: `Redeploying ${name}`, name, deployment }, () =>
    control.request("deployments.redeploy", { name, deployment }),
  );
  if (cautions.length > 0) context.notifier.warn(cautions.join(" "));
};

export const rollBack: CommandHandler = async (context, row) => {
  const { monitor, notifier, redeployOnSave } = context;
  const { control } = monitor.client;
  const { name } = await pickApplication(context, row, "Roll Back");
  const preview = await control.request("deployments.previewRollback", { name });
  const changes = describeRollback(preview);
  const notes = applicable([
    ...preview.notes,
    redeployOnSave.isOnFor(monitor) && "Redeploy on Save is on, so the next save of its files undoes the rollback.",
  ]);
  await confirm(`Roll application "${name}" back?`, `${changes.join("\n")}\n\n${notes.join(" ")}`, "Roll Back");
  await deployAndWait(context, { title: `Rolling ${name} back`, name }, () =>
    control.request("deployments.rollback", { name, confirmed: preview }),
  );
  notifier.info(`Rolled "${name}" back. ${changes.join(" ")}`);
};

export const scaleDeployment: CommandHandler = async (context, row) => {
  const { monitor, notifier } = context;
  const title = "Scale Deployment";
  const application = await pickApplication(context, row, title);
  const { name, targetReplicas, isAutoscaled } = await pickDeployment(application, row, title);
  const numReplicas = await askWholeNumber({
    title,
    prompt: `How many replicas of ${name} to run${isAutoscaled ? ". A fixed number ends its autoscaling" : ""}`,
    // Enter alone must not end autoscaling.
    value: isAutoscaled ? undefined : Math.max(1, targetReplicas),
    most: MAX_REPLICAS,
  });
  await monitor.client.control.request("deployments.scale", {
    application: application.name,
    deployment: name,
    numReplicas,
  });
  const isChanged = isAutoscaled || numReplicas !== targetReplicas;
  const notes = applicable([
    isAutoscaled && 'Its autoscaling has ended. "Troupe: Deploy" can turn it on again.',
    isChanged && isDeclared(monitor.root, application.name, name) && UNDONE_BY_CONFIG,
  ]);
  if (notes.length > 0) notifier.info(`${name} is scaled to ${count(numReplicas, "replica")}. ${notes.join(" ")}`);
};

export const startWatching: CommandHandler = async ({ redeployOnSave, notifier }) => {
  await redeployOnSave.set(true);
  notifier.info("A save now redeploys the applications that it affects. An actor is only marked as outdated.");
};

export const stopWatching: CommandHandler = ({ redeployOnSave }) => redeployOnSave.set(false);

export const deleteApplication: CommandHandler = async (context, row) => {
  const { client, root } = context.monitor;
  const { name, url, deployments } = await pickApplication(context, row, "Delete Application");
  const consequences = applicable([
    `It finishes its requests, and then ${url} stops answering.`,
    deployments.length > 1 && `Its deployments ${listed(deployments.map((each) => each.name))} go with it.`,
    isDeclared(root, name) && `${CONFIG_FILE} declares it, so the next deploy of that file brings it back.`,
  ]);
  await confirm(`Delete application "${name}"?`, consequences.join(" "), "Delete");
  const { warnings } = await working(`Deleting ${name}`, () => client.control.request("deployments.delete", { name }));
  if (warnings.length > 0) context.notifier.warn(warnings.join(" "));
};
