import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { type IncomingMessage, request as httpRequest } from "node:http";
import { request as httpsRequest, type RequestOptions } from "node:https";
import { pipeline, type Readable } from "node:stream";
import { constants, createBrotliDecompress, createUnzip } from "node:zlib";
import { ignore } from "../../../runtime/base/deferred";
import type { FrontDoorAccess } from "../../../runtime/contracts/deployments/methods";

export interface OutgoingRequest {
  readonly method: string;
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  /** Empty if there is none. */
  readonly body: string;
}

/** Sends a request to the front door, and resolves when the response begins. It follows no redirect. */
export async function send(
  { method, url, headers, body }: OutgoingRequest,
  { certificate }: FrontDoorAccess,
  signal: AbortSignal,
): Promise<IncomingMessage> {
  // Node would send the body of a DELETE or an OPTIONS with nothing that marks its end.
  const length = body === "" ? {} : { "content-length": Buffer.byteLength(body) };
  const options = { method, headers: { accept: "*/*", ...headers, ...length }, signal, agent: false };
  const request = certificate
    ? httpsRequest(url, { ...options, ...trustingOnly(certificate) })
    : httpRequest(url, options);
  request.end(body);
  const [response] = (await once(request, "response")) as [IncomingMessage];
  // From here on, the response's stream reports a failure.
  request.on("error", (error) => response.destroy(error));
  return response;
}

/** The request asks for no compression, but a handler may send a compressed body all the same. */
export function decodedBodyOf(response: IncomingMessage): Readable {
  const encoding = response.headers["content-encoding"] ?? "";
  if (!/^(gzip|deflate|br)$/.test(encoding)) return response;
  // With these flushes, the empty body of a response to HEAD is no error.
  const decoder =
    encoding === "br"
      ? createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH })
      : createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
  return pipeline(response, decoder, ignore);
}

/** The `Host` to send to `url`, if `allowedHosts` does not let in the URL's own. */
export function hostToSend(url: string, { allowedHosts = [] }: FrontDoorAccess): string | undefined {
  const { host, hostname } = new URL(url);
  const names = allowedHosts.map((entry) => entry.replace(/^\./, ""));
  // An entry may be an IPv6 address without its brackets.
  const hosts = names.map((name) => (/^[\da-f]*:.*:/i.test(name) ? `[${name}]` : name));
  if (hosts.includes(host) || hosts.includes(hostname)) return undefined;
  return hosts.includes("localhost") ? "localhost" : hosts[0];
}

/**
 * The front door's certificate may be self-signed or from a private authority, and it seldom names the loopback address.
 * So it is the only root here, and its fingerprint is checked in place of its names.
 */
function trustingOnly(certificate: string): RequestOptions {
  const pinned = new X509Certificate(certificate).fingerprint256;
  return {
    ca: certificate,
    allowPartialTrustChain: true,
    checkServerIdentity: (_host, { fingerprint256 }) =>
      fingerprint256 === pinned ? undefined : new Error("the certificate is not the front door's"),
  };
}
