import type { Status } from "../../../runtime/contracts/status";
import type { RuntimeMonitor } from "../../runtime-monitor";
import { working } from "./progress";

/** A stopped runtime has applications and clusters too, so this starts it, unless the folder has never used Troupe. */
export async function readStatus({ client }: RuntimeMonitor): Promise<Status | undefined> {
  if (!client.workspace.isInUse) return undefined;
  return working("Reading the status", () => client.control.request("status.get", {}));
}
