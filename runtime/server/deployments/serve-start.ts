// What the start of `troupe serve` needs to know of the applications.
import { sleep } from "../../base/clock";
import { configNameOf } from "../../code/config-file";
import { commandLine } from "../../views/command-lines";
import type { Services } from "../services";
import type { Applications } from "./applications";
import type { Deployment } from "./deployment";
import { fallbackOf } from "./revision";

const TRIAL_POLL_MS = 50;

/** Resolves when each declared version that has replaced another has run for long enough to count as started, or has failed. */
export async function untilTrialsEnd({ clock, stopping }: Services, applications: Applications): Promise<void> {
  // The end of a trial is not announced, so this polls.
  while (applications.deployments.some(isOnTrial)) await sleep(clock, TRIAL_POLL_MS, stopping);
}

/** A sentence on each application and deployment that an earlier run has left, and that the file does not declare. */
export function describeUndeclared({ workspace }: Services, applications: Applications): string[] {
  const origin = `was deployed by hand, and is not in ${configNameOf(workspace.root)}`;
  return applications.status().flatMap(({ name, url }) => {
    const { plan } = applications.existing(name);
    if (!plan.isDeclared) {
      const advice = `To remove it, run: ${commandLine("undeploy", name)}`;
      return `"${name}" ${origin}. It is served at ${url}, but does not count for the health path. ${advice}`;
    }
    const added = [...plan.deployments].filter(([, { isDeclared }]) => !isDeclared);
    return added.map(([deployment]) => `"${name}#${deployment}" ${origin}. It runs as a part of "${name}".`);
  });
}

function isOnTrial(deployment: Deployment): boolean {
  const { record, outcome, replicas } = deployment;
  const isScaledToZero = outcome === "running" && replicas.length === 0;
  const isDeclared = record.target.isDeclared === true && !deployment.isRemoved;
  return isDeclared && fallbackOf(record) !== undefined && outcome !== "failed" && !isScaledToZero;
}
