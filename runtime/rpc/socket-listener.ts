import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type Server, type ServerOpts, type Socket } from "node:net";
import { basename, dirname, join } from "node:path";
import { ignore } from "../base/deferred";
import { restoreSocketFolder } from "./socket-folder";

const CHECK_MS = 2000;

/** Listens on a socket in a socket folder, and can do so again after the socket's file has been removed. */
export class SocketListener {
  readonly #server: Server;
  #timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly name: string,
    options: ServerOpts,
    accept: (socket: Socket) => void,
  ) {
    // A failure to listen rejects `listen`. A failure to accept, for want of descriptors, shows at the caller's end.
    this.#server = createServer(options, accept).on("error", ignore);
  }

  /** Listens, unless the socket is in place already. The connections that have been made stay open. */
  async listen(): Promise<void> {
    const isPipe = process.platform === "win32";
    const path = isPipe ? this.name : join(restoreSocketFolder(dirname(this.name)), basename(this.name));
    if (this.#server.listening) {
      if (isPipe || existsSync(path)) return;
      this.#server.close();
    }
    await once(this.#server.listen(path), "listening");
  }

  /** Looks after the socket from now on. This is for a listener whose socket the runtime does not watch. */
  keepListening(): void {
    this.#timer ??= setInterval(() => void this.listen().catch(ignore), CHECK_MS).unref();
  }

  /** Sets whether the listener keeps the process alive. */
  hold(isHeld: boolean): void {
    if (isHeld) this.#server.ref();
    else this.#server.unref();
  }

  close(): void {
    clearInterval(this.#timer);
    this.#server.close();
  }
}
