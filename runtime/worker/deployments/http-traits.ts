import type { HttpTraits } from "../../contracts/deployments/metrics";
import type { Deployable } from "./load-deployable";
import type { NodeServer } from "./servers/node-server";

/** The start of a function whose parameters have the names that Node's `(req, res)` handlers commonly have. */
const NODE_STYLE_PARAMETERS = /^[^(=]*\(\s*_?req\w*\s*,\s*_?res(ponse)?\d*\s*[,)]/;

const FASTIFY_PARAMETERS = /^[^(=]*\(\s*fastify\d*\s*[,)]/;

/** `object` is the replica's object, once it has been constructed. */
export function httpTraitsOf(object: object, { server, ownPorts, hasSkippedListen }: Deployable): HttpTraits {
  return { handler: handlerOf(object, server), ownPorts: [...ownPorts], hasSkippedListen };
}

function handlerOf(object: object, server: NodeServer | undefined): HttpTraits["handler"] {
  if (server) return server.hasSocketIo ? "socket.io" : "server";
  const { fetch } = object as { fetch?: unknown };
  if (typeof fetch !== "function") return "none";
  if (FASTIFY_PARAMETERS.test(String(fetch))) return "fastifyPlugin";
  return NODE_STYLE_PARAMETERS.test(String(fetch)) ? "nodeStyleFunction" : "fetch";
}
