import { isDeepStrictEqual } from "node:util";
import type { ApplicationInfo } from "../../../runtime/contracts/deployments/status";
import { deploymentNameProblem, routeProblem } from "../../../runtime/contracts/names";
import type { DeploymentOptions } from "../../../runtime/contracts/options/types";
import { parseTarget } from "../../../runtime/contracts/target";
import { argumentsOf } from "../../../runtime/sdk/tools/deployments";
import type { CommandContext } from "../command-context";
import { askText } from "../prompts";
import { askArguments } from "../prompts/ask-arguments";
import type { MoreOptions } from "../prompts/more-options";
import type { PickedExport } from "../prompts/pick-export";
import type { Existing } from "./existing-deployment";
import { describeBounds, parseReplicas, REPLICAS_ADVICE } from "./replica-answers";
import { suggestServerName } from "./suggest-name";

export const DEPLOY_TITLE = "Deploy";

/** The questions of "Deploy". For an existing application each shows what it has now, and an empty answer keeps that. */
export class DeployPrompts {
  constructor(
    private readonly context: CommandContext,
    private readonly picked: PickedExport,
    private readonly more: MoreOptions<DeploymentOptions>,
  ) {}

  /** This has no gear, since the options to show are those of the application with this name. */
  async askName(present: string | undefined): Promise<string> {
    const { picked } = this;
    const { root } = this.context.monitor;
    const suggested = this.#isServer ? suggestServerName(parseTarget(picked.target, root), root) : picked.name;
    const name = await askText({
      title: DEPLOY_TITLE,
      prompt: "The application's name. An application of that name is updated",
      value: present ?? suggested,
      problemOf: (text) => sentence("The name", deploymentNameProblem(text.trim())),
    });
    return name.trim();
  }

  async askRoute(existing: Existing | undefined, name: string, others: ApplicationInfo[]): Promise<string | undefined> {
    const present = existing?.application.route;
    const replacement = existing?.isAnotherClass
      ? `. ${this.picked.name} will replace ${existing.deployment.target} in "${name}", and take over its options`
      : "";
    // A server's links and redirects were written for the root.
    const offersRoot = this.#isServer && !existing && !others.some((other) => other.route === "/");
    const advice = offersRoot ? ". At / its paths stay as they are" : "";
    const route = await askText({
      title: DEPLOY_TITLE,
      prompt: `The path to serve it at${advice}${replacement}`,
      value: present ?? (offersRoot ? "/" : ""),
      placeHolder: present ? `${present}, as now` : this.#byDefault(`/${name}`),
      more: this.more,
      problemOf(typed) {
        const text = typed.trim();
        if (!text) return undefined;
        const holder = others.find((other) => other.route === text);
        return sentence("The route", holder ? `belongs to "${holder.name}"` : routeProblem(text));
      },
    });
    return route.trim() || undefined;
  }

  async askReplicas(existing: Existing | undefined): Promise<DeploymentOptions["numReplicas"]> {
    const { more } = this;
    const scaling = more.edits.autoscaling ?? existing?.deployment.scaling;
    const isAutoscaled = typeof scaling === "object";
    const present = isAutoscaled ? `Autoscaling ${describeBounds(scaling)}` : scaling;
    const warning = isAutoscaled
      ? `. It scales ${describeBounds(scaling)} by itself, and a fixed number ends that`
      : "";
    const answer = await askText({
      title: DEPLOY_TITLE,
      prompt: `How many replicas to run${warning}`,
      value: typeof scaling === "number" ? String(scaling) : "",
      placeHolder: present === undefined ? this.#byDefault("1") : `${present}, as now`,
      more,
      problemOf(text) {
        if (text.trim() === "") return undefined;
        const replicas = parseReplicas(text);
        if (replicas === undefined) return REPLICAS_ADVICE;
        if (replicas === "auto" || !more.edits.autoscaling) return undefined;
        return "More Options sets autoscaling, which excludes a fixed number. Leave this empty, or clear that.";
      },
    });
    return parseReplicas(answer);
  }

  /** Nothing if the arguments are to stay as they are. */
  async askArguments(existing: Existing | undefined): Promise<unknown[] | undefined> {
    const { context, picked, more } = this;
    const { kind = "class", parameters } = picked.found ?? {};
    if (kind !== "class") return undefined;
    const constructor = `new ${picked.name}`;
    if (!existing) return askArguments(context, DEPLOY_TITLE, constructor, parameters, { more });

    const { deployment } = existing;
    const args = argumentsOf(context.monitor.client, deployment);
    const current = { args, env: deployment.given.env };
    const edited = await askArguments(context, DEPLOY_TITLE, constructor, parameters, { more, current });
    return isDeepStrictEqual(edited, args) ? undefined : edited;
  }

  get #isServer(): boolean {
    return this.picked.found?.kind === "server";
  }

  #byDefault(value: string): string {
    return this.#isServer ? value : `${value}, unless the class says otherwise`;
  }
}

function sentence(subject: string, problem: string | undefined): string | undefined {
  return problem && `${subject} ${problem}.`;
}
