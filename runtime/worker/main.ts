import { Workspace } from "../io/workspace";
import { becomeHost } from "./loader";
import { Worker } from "./worker";

// User code that parses its command line should find it empty.
const [root = "", stateFolder = "", socketPath = ""] = process.argv.splice(2);
const workspace = new Workspace(root, stateFolder);
becomeHost(workspace);
new Worker(workspace, socketPath);
