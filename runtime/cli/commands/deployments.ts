import type { Command } from "commander";
import { count } from "../../protocol/format";
import { deployAndWait } from "../../sdk/deployments/deployments";
import { CONSTRUCTOR_HELP, jsonArray, positiveInteger, TARGET_HELP } from "../arguments";
import type { Context } from "../context";

interface DeployFlags {
  readonly name?: string;
  readonly route?: string;
  readonly replicas?: number;
  readonly args?: unknown[];
}

export function addDeploymentCommands(program: Command, context: Context): void {
  program
    .command("deploy")
    .description("serve a class over HTTP, or update the application of that name, and wait until it runs")
    .argument("<target>", TARGET_HELP)
    .option("--name <app>", "the application's name (default: the export's)")
    .option("--route <path>", "where to serve it (default: /<name>)")
    .option("--replicas <count>", "how many processes serve it (default: 1)", positiveInteger)
    .option("--args <json>", CONSTRUCTOR_HELP, jsonArray)
    .action(async (target: string, { replicas, ...options }: DeployFlags) => {
      const application = await deployAndWait(context.client, context.target(target), {
        ...options,
        numReplicas: replicas,
      });
      const running = count(application.deployments.flatMap((deployment) => deployment.replicas).length, "replica");
      context.output.result(
        { applications: [application] },
        `"${application.name}" is running at ${application.url} with ${running}.`,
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
