// This folder is what the CLI and the extension may use of the SDK beyond its public API in `../index.ts`. There is a
// file for each topic, because a program loads all that a file imports, and neither program needs every topic.

export { Workspace } from "../../storage/workspace";
export { Client } from "../client";
export { IF_CONNECTED } from "../control/control";
export type { ControlSocket } from "../control/control-socket";
export { type Launcher, launchEnvironment } from "../control/launch";
