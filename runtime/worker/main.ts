import { WORKER_TUNING } from "../contracts/worker";
import { Workspace } from "../storage/workspace";
import { becomeHost } from "./become-host";
import { endWithLock } from "./end-with-supervisor";
import { Worker } from "./worker";

// The tuning has taken effect, and must not reach the processes that user code starts.
for (const [name, value] of Object.entries(WORKER_TUNING)) {
  if (process.env[name] === value) Reflect.deleteProperty(process.env, name);
}

// A worker that is too busy to answer `openInspector` is sent a signal instead. Its inspector then takes a free port
// too.
process.debugPort = 0;

// User code that parses its command line should find it empty.
const [root = "", stateFolder = "", socketPath = "", relay] = process.argv.splice(2);
const workspace = new Workspace(root, stateFolder);
becomeHost({ kind: "worker", home: workspace, relay });
// On a cluster, the state folder is a scratch folder of the node.
if (relay === undefined) endWithLock(stateFolder);
new Worker(workspace, socketPath);
