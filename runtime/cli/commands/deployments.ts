import { join } from "node:path";
import type { Command } from "commander";
import { ignore } from "../../base/deferred";
import { count } from "../../base/words";
import type { ApplicationInfo } from "../../contracts/deployments/status";
import { troupeError } from "../../contracts/errors/errors";
import { locationOf } from "../../contracts/errors/stack";
import { CONFIG_FILE } from "../../contracts/names";
import type { PlacementOptions } from "../../contracts/options/types";
import { parseTarget } from "../../contracts/target";
import { running, submitDeployment } from "../../sdk/deployments/deployments";
import { SourceWatcher } from "../../sdk/tools/source-watcher";
import {
  addResourceOptions,
  CLUSTER_OPTION,
  CONSTRUCTOR_HELP,
  jsonArray,
  positiveInteger,
  TARGET_HELP,
} from "../arguments";
import type { Context } from "../context";

interface DeployFlags extends PlacementOptions {
  readonly name?: string;
  readonly route?: string;
  readonly replicas?: number | "auto";
  readonly args?: unknown[];
  readonly watch?: boolean;
}

/** Stores what is to be deployed, and gives the applications' names. */
type Submit = () => Promise<string[]>;

export function addDeploymentCommands(program: Command, context: Context): void {
  addResourceOptions(program.command("deploy"), "each replica")
    .option(...CLUSTER_OPTION)
    .description(`serve a class over HTTP, or converge on ${CONFIG_FILE}, and wait until it runs`)
    .argument("[target]", `${TARGET_HELP}. Without one, all that ${CONFIG_FILE} declares`)
    .option("--name <app>", "the application's name (default: the export's)")
    .option("--route <path>", "where to serve it (default: /<name>)")
    .option("--replicas <count>", 'how many processes serve it, or "auto" (default: 1)', (text) =>
      text === "auto" ? text : positiveInteger(text),
    )
    .option("--args <json>", CONSTRUCTOR_HELP, jsonArray)
    .option("--watch", "deploy again whenever its sources are saved; with --json, one value a line")
    .action(async (typed: string | undefined, { watch, ...flags }: DeployFlags) => {
      const { client, output } = context;
      const { replicas, ...options } = flags;
      if (typed === undefined && Object.keys(flags).length > 0) {
        throw troupeError(
          "USAGE",
          `--${Object.keys(flags).join(" and --")} needs a target. Without one, ${CONFIG_FILE} says everything.`,
        );
      }
      const target = typed === undefined ? undefined : context.target(typed);
      const submit: Submit = async () => {
        if (target !== undefined) {
          return [(await submitDeployment(client, target, { ...options, numReplicas: replicas })).application];
        }
        const { applications, actors, batchers, notes } = await client.control.request("config.apply", {});
        const others =
          actors.length + batchers.length > 0
            ? [`${count(actors.length, "actor")} and ${count(batchers.length, "batcher")} are in place.`]
            : [];
        for (const note of [...notes, ...others]) output.note(note);
        return applications;
      };
      if (!watch) return report(context, await submit());
      const { root } = client.workspace;
      await deployOnSave(
        context,
        submit,
        target === undefined ? join(root, CONFIG_FILE) : parseTarget(target, root).file,
      );
    });

  program
    .command("undeploy")
    .description("let an application finish its requests, and delete it")
    .argument("<app>")
    .action(async (name: string) => {
      await context.troupe.deployments.delete(name);
      context.output.result({ name }, `Deleted application "${name}".`);
    });
}

async function report({ client, output }: Context, names: string[], isCurrent = (): boolean => true): Promise<void> {
  const settled = Promise.all(names.map((name) => running(client, name)));
  const applications = await output.whileWaiting(
    settled,
    "Replicas are still starting, and go on if you interrupt this.",
    async () => {
      const { applications: all } = await client.control.request("status.get", {});
      const messages = all
        .filter(({ name }) => names.includes(name))
        .flatMap(({ deployments }) => deployments.map(({ message }) => message));
      return /Waiting for .*/.exec(messages.join("\n"))?.[0];
    },
  );
  if (isCurrent()) {
    output.result({ applications }, applications.map(describe).join("\n") || "No application is declared.");
  }
}

function describe({ name, url, deployments }: ApplicationInfo): string {
  const replicas = count(deployments.flatMap((deployment) => deployment.replicas).length, "replica");
  return [
    `"${name}" is running at ${url} with ${replicas}.`,
    ...deployments.map(({ message }) => message).filter(Boolean),
  ].join("\n");
}

/** Whatever goes wrong is shown, and watching goes on. It ends only with the process. */
async function deployOnSave(context: Context, submit: Submit, entry: string): Promise<never> {
  const { client, output } = context;
  let round = 0;
  const deploy = async (): Promise<void> => {
    const mine = ++round;
    try {
      const names = await submit();
      const sources = await client.control.request("deployments.sources", {});
      watcher.add(sources.flatMap(({ application, files }) => (names.includes(application) ? files : [])));
      watcher.isEager = false;
      // The next save must not wait for a version that starts slowly.
      report(context, names, () => mine === round).catch((error: unknown) => mine === round && output.failure(error));
    } catch (error) {
      watcher.add([locationOf(error)?.file ?? entry]);
      watcher.isEager = true;
      output.failure(error);
    }
  };
  const watcher = new SourceWatcher(deploy);
  watcher.add([entry]);
  await deploy();
  output.note("Watching for saves. What is deployed stays when you press Ctrl+C.");
  return new Promise(ignore);
}
