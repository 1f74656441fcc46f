import { WORKER_TUNING } from "../contracts/worker";
import { Workspace } from "../storage/workspace";
import { becomeHost } from "./loader";
import { Worker } from "./worker";

for (const [name, value] of Object.entries(WORKER_TUNING)) {
  if (process.env[name] === value) Reflect.deleteProperty(process.env, name);
}

// A worker that is too busy to be asked opens its inspector on a signal, and then also takes a free port.
process.debugPort = 0;

// User code that parses its command line should find it empty.
const [root = "", stateFolder = "", socketPath = "", relay] = process.argv.splice(2);
const workspace = new Workspace(root, stateFolder);
becomeHost({ kind: "worker", home: workspace, relay });
new Worker(workspace, socketPath);
