import type { Command } from "commander";
import { ignore } from "../../base/deferred";
import { count } from "../../base/words";
import { configNameOf, configPathOf, useConfigFile } from "../../code/config-file";
import { configRequest } from "../../code/config-request";
import { deploymentOptions } from "../../contracts/deployments/options";
import type { ApplicationInfo } from "../../contracts/deployments/status";
import { troupeError } from "../../contracts/errors/errors";
import { locationOf } from "../../contracts/errors/stack";
import { CONFIG_FILE } from "../../contracts/names";
import type { PlacementOptions } from "../../contracts/options/types";
import type { AppliedConfig } from "../../contracts/runtime";
import { parseTarget } from "../../contracts/target";
import { submitDeployment, untilRunning } from "../../sdk/tools/deployments";
import { SourceWatcher } from "../../sdk/tools/source-watcher";
import { untilDeployed } from "../../sdk/tools/until-deployed";
import {
  declaresNothing,
  describeApplied,
  describeDropped,
  describeRollback,
  describeInPlace,
} from "../../views/deploys";
import { addResourceOptions, CLUSTER_OPTION, CONSTRUCTOR_HELP, flagOf, jsonArray, positiveInteger } from "../arguments";
import type { Context } from "../context";
import { suggestServers, withServerSuggestions } from "../suggest-servers";

interface DeployFlags extends PlacementOptions {
  readonly name?: string;
  readonly route?: string;
  readonly replicas?: number | "auto";
  readonly args?: unknown[];
  readonly sticky?: boolean;
  /** Commander makes this true unless `--no-strip-route` is given. */
  stripRoute?: boolean;
  readonly maxConnections?: number;
  readonly files?: string[];
  readonly watch?: boolean;
}

/** Stores what is to be deployed, and gives the names of all that has to run. */
type Submit = () => Promise<AppliedConfig>;

const STILL_STARTING = "It is still starting, and goes on if you interrupt this.";

export function addDeploymentCommands(program: Command, context: Context): void {
  addResourceOptions(program.command("deploy"), "each replica")
    .option(...CLUSTER_OPTION)
    .description(
      `run a server, class or handler behind the front door, or converge on ${CONFIG_FILE}, and wait until it runs`,
    )
    .argument(
      "[target]",
      `a server's file, such as server.js, or path/file.ts:Export. Without one, all that ${CONFIG_FILE} declares`,
    )
    .option("--name <app>", "the application's name (default: the export's, or else the file's)")
    .option("--route <path>", "where to serve it (default: /<name>)")
    .option(
      "--replicas <count>",
      `how many processes serve it, or "auto" (default: ${deploymentOptions.defaults.numReplicas})`,
      replicaCount,
    )
    .option("--args <json>", CONSTRUCTOR_HELP, jsonArray)
    .option("--sticky", "send all requests from one client address to one replica, as socket.io needs")
    .option("--no-strip-route", "let it see the whole path, and not only the part below the route")
    .option("--max-connections <count>", "WebSockets and long streams that each replica keeps open", positiveInteger)
    .option(
      "--files <glob>",
      "files that it reads, which count towards its version; quoted, relative to the workspace, and repeatable",
      (glob: string, earlier: string[] | undefined) => [...(earlier ?? []), glob],
    )
    .option("--watch", "deploy again whenever its sources or --files are saved; with --json, one value a line")
    .action((typed: string | undefined, flags: DeployFlags) => deploy(context, typed, flags));

  program
    .command("rollback")
    .description("return an application to what it was before its latest deploy, and wait until that runs")
    .argument("<app>")
    .action((name: string) => rollBack(context, name));

  program
    .command("undeploy")
    .description("let an application finish its requests, and delete it")
    .argument("<app>")
    .action(async (name: string) => {
      await context.troupe.deployments.delete(name);
      context.output.result({ name }, `Deleted application "${name}".`);
    });
}

function replicaCount(text: string): number | "auto" {
  return text === "auto" ? text : positiveInteger(text);
}

async function rollBack({ client, output }: Context, name: string): Promise<void> {
  const rollback = await client.control.request("deployments.rollback", { name });
  // What the rollback cannot bring back is the likeliest reason for it to fail, so it is said before the wait.
  for (const note of rollback.notes) output.note(note);
  const application = await output.whileWaiting(untilRunning(client, name), STILL_STARTING, () =>
    waitReasonOf(client, [name]),
  );
  output.result(rollback, [`Rolled "${name}" back.`, ...describeRollback(rollback), describe(application)].join("\n"));
}

async function deploy(context: Context, typed: string | undefined, { watch, ...flags }: DeployFlags): Promise<void> {
  const { client } = context;
  // Commander's own default must not override the class's `static options`.
  if (flags.stripRoute) delete flags.stripRoute;
  const given = Object.keys(flags).map((key) => (key === "stripRoute" ? "--no-strip-route" : flagOf(key)));
  if (typed === undefined && given.length > 0) {
    throw troupeError("USAGE", `${given.join(" and ")} needs a target. Without one, ${CONFIG_FILE} says everything.`);
  }
  const target = typed === undefined ? undefined : context.target(typed);
  const submit: Submit = async () => {
    if (target === undefined) return applyConfig(context);
    const { replicas, ...options } = flags;
    const { application, dropped = [] } = await submitDeployment(client, target, { ...options, numReplicas: replicas });
    if (dropped.length > 0) context.output.note(describeDropped(application, dropped));
    return { applications: [application], actors: [], families: [], batchers: [], schedules: [], notes: [] };
  };
  const { root } = client.workspace;
  if (target === undefined) useConfigFile(root, (await context.troupe.status()).runtime.configFile);
  const submitOrSuggest: Submit = () =>
    submit().catch(async (error: unknown) => {
      throw await withServerSuggestions(error, root, target);
    });
  if (!watch) return report(context, await submitOrSuggest());
  const entryFile = target === undefined ? configPathOf(root) : parseTarget(target, root).file;
  await deployOnSave(context, submitOrSuggest, entryFile, flags.files);
}

async function applyConfig({ client, output }: Context): Promise<AppliedConfig> {
  const applied = await client.control.request("config.apply", configRequest(client.workspace.root, process.env));
  for (const note of applied.notes) output.note(note);
  const suggestion = declaresNothing(applied) && (await suggestServers(client.workspace.root));
  if (suggestion) output.note(suggestion);
  return applied;
}

/** Waits until all of it runs, and says so unless a later deploy has taken over by then. */
async function report(
  { client, output }: Context,
  applied: AppliedConfig,
  isCurrent = (): boolean => true,
): Promise<void> {
  const { applications, cautions } = await output.whileWaiting(untilDeployed(client, applied), STILL_STARTING, () =>
    waitReasonOf(client, applied.applications),
  );
  if (!isCurrent()) return;
  const inPlace = describeInPlace(applied);
  if (inPlace) output.note(inPlace);
  for (const caution of cautions) output.note(caution);
  const withoutApplications = declaresNothing(applied)
    ? describeApplied(applied, configNameOf(client.workspace.root))
    : "No application is declared.";
  output.result({ applications }, applications.map(describe).join("\n") || withoutApplications);
}

async function waitReasonOf({ control }: Context["client"], names: readonly string[]): Promise<string | undefined> {
  const { applications, actors } = await control.request("status.get", {});
  const deployments = applications.filter(({ name }) => names.includes(name)).flatMap((each) => each.deployments);
  const pendingActor = actors.find(({ isDeclared, state }) => isDeclared && state === "PENDING");
  return deployments.find(({ waitReason }) => waitReason)?.waitReason ?? pendingActor?.message;
}

function describe({ name, url, deployments }: ApplicationInfo): string {
  const replicas = count(deployments.flatMap((deployment) => deployment.replicas).length, "replica");
  return [
    `"${name}" is running at ${url} with ${replicas}.`,
    ...deployments.map(({ message }) => message).filter(Boolean),
  ].join("\n");
}

/** Deploys now and after each save, until the process ends. A failure is shown, and watching goes on. */
async function deployOnSave(context: Context, submit: Submit, entryFile: string, globs?: string[]): Promise<never> {
  const { client, output } = context;
  let latestRound = 0;
  const redeploy = async (): Promise<void> => {
    latestRound++;
    const round = latestRound;
    const isCurrent = (): boolean => round === latestRound;
    try {
      const applied = await submit();
      const names = applied.applications;
      const sources = await client.control.request("deployments.sources", {});
      for (const source of sources.filter(({ application }) => names.includes(application))) {
        watcher.add(source.files);
        await watcher.addGlobs(client.workspace.root, source.globs);
      }
      const declaresActors = applied.actors.length + applied.families.length > 0;
      if (declaresActors) watcher.add(await client.control.request("actors.declaredSources", {}));
      watcher.isEager = false;
      // The next save must not wait for a version that starts slowly.
      report(context, applied, isCurrent).catch((error: unknown) => {
        if (isCurrent()) output.failure(error);
      });
    } catch (error) {
      watcher.add([locationOf(error)?.file ?? entryFile]);
      watcher.isEager = true;
      output.failure(error);
    }
  };
  const watcher = new SourceWatcher(redeploy, (message) => output.note(message));
  watcher.add([entryFile]);
  await watcher.addGlobs(client.workspace.root, globs);
  await redeploy();
  output.note("Watching for saves. What is deployed stays when you press Ctrl+C.");
  return new Promise(ignore);
}
