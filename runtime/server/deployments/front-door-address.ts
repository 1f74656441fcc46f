import { ignore } from "../../base/deferred";
import { KeyedLock } from "../../base/keyed-lock";
import { messageOf } from "../../base/thrown";
import { readConfigSection } from "../../code/config-file";
import type { HttpConfig } from "../../contracts/config";
import { troupeError } from "../../contracts/errors/errors";
import type { Services } from "../services";
import type { FrontDoor } from "./front-door/front-door";

const LOCK = "front door";

/** Keeps the front door where `troupe.json` says, or else on the port that it had under the last runtime. */
export class FrontDoorAddress {
  readonly #lock = new KeyedLock();

  constructor(
    private readonly frontDoor: FrontDoor,
    private readonly services: Pick<Services, "store" | "workspace" | "serving">,
  ) {}

  /**
   * Opens the front door, or brings it in line with `troupe.json`. Gives a function that puts the front door back as it
   * was, for a command that fails after this.
   */
  update(signal?: AbortSignal): Promise<() => Promise<void>> {
    return this.#lock.run(LOCK, () => this.#update(), signal);
  }

  async #update(): Promise<() => Promise<void>> {
    const { workspace, serving } = this.services;
    const before = this.frontDoor.address;
    const http = readConfigSection(workspace.root, "http") ?? {};
    const config = workspace.isTemporary ? { ...http, port: 0 } : (serving?.http(http) ?? http);
    await this.#move(config, this.#storedPort());

    const moveBack = async (): Promise<void> => {
      const isLatestUpdate = this.frontDoor.address?.config === config;
      if (before && isLatestUpdate) await this.#move(before.config, before.port);
    };
    // The command's own error is the one that its caller needs.
    return () => this.#lock.run(LOCK, moveBack).catch((error: unknown) => console.error(messageOf(error)));
  }

  async #move(config: HttpConfig, lastPort: number | undefined): Promise<void> {
    const { serving } = this.services;
    const port = await this.frontDoor.open(config, lastPort).catch((error: unknown) => {
      throw (serving && cannotListen(error)) ?? error;
    });
    if (serving) serving.url = this.frontDoor.urlOf("/").slice(0, -1);
    // A port that `troupe.json` names is not stored, so that the front door leaves it when the file no longer names it.
    if (config.port !== undefined || port === this.#storedPort()) return;
    // The store logs a refusal, and the front door serves all the same.
    await this.services.store.put("listeners", { id: "http", port }).catch(ignore);
  }

  #storedPort(): number | undefined {
    return this.services.store.all("listeners")[0]?.port;
  }
}

/** Under `troupe serve`, the address may come from a flag or a default, and not from the file. */
function cannotListen(error: unknown): Error | undefined {
  const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
  if (cause?.syscall !== "listen" && cause?.syscall !== "getaddrinfo") return undefined;
  const advice = 'Free that address, or name another with --host and --port, or under "http" in the file.';
  return troupeError("INVALID_CONFIG", `The front door cannot listen: ${cause.message}. ${advice}`);
}
