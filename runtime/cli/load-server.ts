import { createRequire } from "node:module";
import { programPath } from "../contracts/programs";
import type * as Server from "../server/main";

/** The server is a program of its own in dist/. An import would copy all of it into the CLI's file. */
export function loadServer(): typeof Server {
  return createRequire(__filename)(programPath("server")) as typeof Server;
}
