import type { HandlerKind } from "../../contracts/deployments/metrics";
import type { NodeServer } from "./servers/node-server";

/** The start of a function whose parameters have the names that Node's `(req, res)` handlers commonly have. */
const NODE_STYLE_PARAMETERS = /^[^(=]*\(\s*_?req\w*\s*,\s*_?res(ponse)?\d*\s*[,)]/;

/** What takes the HTTP requests of a replica whose object and server these are. */
export function handlerKindOf(object: object, server: NodeServer | undefined): HandlerKind {
  if (server) return server.hasSocketIo ? "socket.io" : "server";
  const { fetch } = object as { fetch?: unknown };
  if (typeof fetch !== "function") return "none";
  return NODE_STYLE_PARAMETERS.test(String(fetch)) ? "nodeStyleFunction" : "fetch";
}
