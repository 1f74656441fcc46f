import { once } from "node:events";
import { connect, type TLSSocket } from "node:tls";
import { messageOf } from "../../../base/thrown";
import { type Credential, CREDENTIAL_VARIABLE, LINK_TLS } from "../link-protocol";

const DIAL_LIMIT_MS = 15_000;

/**
 * Connects to the runtime with the credential in the environment. The credential is removed from the environment, so
 * that no worker inherits it.
 */
export async function dial(): Promise<TLSSocket> {
  const { host, port, id, key } = JSON.parse(process.env[CREDENTIAL_VARIABLE] ?? "{}") as Credential;
  Reflect.deleteProperty(process.env, CREDENTIAL_VARIABLE);
  const pskCallback = (): { identity: string; psk: Buffer } => ({ identity: id, psk: Buffer.from(key, "hex") });
  // The only cipher on offer proves the runtime by the pre-shared key, so there is no certificate to check.
  const socket = connect({ ...LINK_TLS, host, port, pskCallback, checkServerIdentity: () => undefined });
  try {
    await once(socket, "secureConnect", { signal: AbortSignal.timeout(DIAL_LIMIT_MS) });
    return socket.setNoDelay();
  } catch (error) {
    socket.destroy();
    const why =
      (error as Error).name === "AbortError" ? `no answer within ${DIAL_LIMIT_MS / 1000} s` : messageOf(error);
    throw new Error(`This node cannot reach the runtime at ${host}:${port} (${why}). Check "dialBack".`, {
      cause: error,
    });
  }
}
