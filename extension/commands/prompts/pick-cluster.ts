import { LOCAL } from "../../../runtime/contracts/cluster/status";
import { clusterNotes } from "../../../runtime/views/clusters";
import { joinNotes } from "../../../runtime/views/notes";
import type { CommandContext } from "../command-context";
import { choose } from "../prompts";
import type { WithMoreOptions } from "./quick-input";
import { readStatus } from "./read-status";

/** Asks where to run something, if the workspace has a cluster. `current` is where it ran before, and is offered first. */
export async function pickCluster(
  { monitor }: CommandContext,
  title: string,
  { more, current }: WithMoreOptions & { readonly current?: string | undefined } = {},
): Promise<string> {
  const clusters = (monitor.status ?? (await readStatus(monitor)))?.clusters ?? [];
  if (clusters.length < 2) return LOCAL;
  const choices = clusters.map((cluster) => ({
    label: cluster.name,
    description: cluster.state === "UNREACHABLE" ? "unreachable" : joinNotes(clusterNotes(cluster)),
    value: cluster.name,
  }));
  choices.sort((a, b) => Number(b.value === current) - Number(a.value === current));
  return choose(title, "Pick where to run it", choices, { more });
}
