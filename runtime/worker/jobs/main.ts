import { resolve } from "node:path";
import { jobPaths } from "../../io/job-folder";
import { Peer } from "../../io/peer";
import { Workspace } from "../../io/workspace";
import { SUPERVISOR_FD } from "../../protocol/worker";
import { becomeHost } from "../loader";
import { endWithOwner } from "../owner";
import { runJob } from "./runner";

// Usage: job.js <job folder> [--supervised] [--debug]. Without flags it needs no runtime.
const [folder = ".", ...flags] = process.argv.splice(2);
const supervisor = flags.includes("--supervised")
  ? new Peer({ fd: SUPERVISOR_FD }, { onClose: endWithOwner, quietWhenIdle: true })
  : undefined;

async function awaitDebugger(): Promise<void> {
  const inspector = await import("node:inspector");
  inspector.open(0, "127.0.0.1");
  await supervisor?.request("awaitDebugger", inspector.url());
}

runJob(jobPaths(resolve(folder)), async ({ root }) => {
  becomeHost(new Workspace(root, resolve(folder, "..", "..")));
  if (flags.includes("--debug")) await awaitDebugger();
});
