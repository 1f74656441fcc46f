import { readFile } from "node:fs/promises";
import type { Socket } from "node:net";
import { resolve } from "node:path";
import { messageOf } from "../../../base/thrown";
import type { HttpConfig } from "../../../contracts/config";
import { troupeError } from "../../../contracts/errors/errors";

type TlsFiles = NonNullable<HttpConfig["tls"]>;

export interface Certificate {
  /** The certificate alone, without its chain or a key that its file may also hold. */
  readonly pem: string;
  /** Turns a client's new connection into one that speaks TLS. */
  encrypt(socket: Socket): Socket;
}

/** Reads and checks the certificate and its key, whose paths are relative to `root`. */
export async function loadCertificate(files: TlsFiles, root: string): Promise<Certificate> {
  const { createSecureContext, TLSSocket } = await import("node:tls");
  const cert = await readPem(files, "cert", root);
  const key = await readPem(files, "key", root);
  const { createPrivateKey, X509Certificate } = await import("node:crypto");
  const certificate = orRefuse(() => new X509Certificate(cert), `${nameOf(files, "cert")} is not a PEM certificate`);
  const privateKey = orRefuse(
    () => createPrivateKey(key),
    `${nameOf(files, "key")} is not a PEM private key without a passphrase`,
  );
  // OpenSSL itself accepts a key of another type than the certificate's, and then fails every handshake.
  if (!certificate.checkPrivateKey(privateKey)) {
    const message = `${nameOf(files, "key")} is not the key of the certificate ${files.cert}. Name the two files that were issued together.`;
    throw troupeError("INVALID_CONFIG", message);
  }
  const secureContext = orRefuse(() => createSecureContext({ cert, key }), `${nameOf(files, "cert")} cannot be used`);
  const options = { isServer: true, secureContext, ALPNProtocols: ["http/1.1", "http/1.0"] };
  return { pem: certificate.toString(), encrypt: (socket) => new TLSSocket(socket, options) };
}

async function readPem(files: TlsFiles, which: keyof TlsFiles, root: string): Promise<Buffer> {
  try {
    return await readFile(resolve(root, files[which]));
  } catch (cause) {
    throw refusal(`${nameOf(files, which)} cannot be read`, cause);
  }
}

function orRefuse<T>(parse: () => T, problem: string): T {
  try {
    return parse();
  } catch (cause) {
    throw refusal(problem, cause);
  }
}

function refusal(problem: string, cause: unknown): Error {
  return troupeError("INVALID_CONFIG", `${problem} (${messageOf(cause)}). Mend the file, or name another.`, { cause });
}

function nameOf(files: TlsFiles, which: keyof TlsFiles): string {
  return `The file ${files[which]}, which "http.tls.${which}" in troupe.json names,`;
}
