import { ignore } from "../../base/deferred";
import { KeyedLock } from "../../base/keyed-lock";
import { messageOf } from "../../base/thrown";
import { locateInConfig, readConfigSection } from "../../code/config-file";
import type { Impairment } from "../../contracts/condition";
import type { HttpConfig } from "../../contracts/config";
import { troupeError } from "../../contracts/errors/errors";
import type { Services } from "../services";
import type { FrontDoor } from "./front-door/front-door";

const LOCK = "front door";
/** The keys of `http` that keep something from strangers, which the defaults would not. */
const GUARDS = ["tls", "allowedHosts", "showErrors"];

/** Keeps the front door where `troupe.json` says, or else on the port that it had under the last runtime. */
export class FrontDoorAddress {
  /** Set while the front door is closed because it could not be restored. */
  impairment: Impairment | undefined;
  readonly #lock = new KeyedLock();

  constructor(
    private readonly frontDoor: FrontDoor,
    private readonly services: Pick<Services, "store" | "workspace" | "production">,
  ) {}

  /**
   * Opens the front door, or brings it in line with `troupe.json`. Gives a function that puts the front door back as it
   * was, for a command that fails after this.
   */
  update(signal?: AbortSignal): Promise<() => Promise<void>> {
    return this.#lock.run(LOCK, () => this.#update(), signal);
  }

  /**
   * Opens the front door at the start of a runtime, which must come up even if `http` cannot be used. The defaults then take
   * its place, unless they would give away what it guards. In that case the front door stays closed until an `update` succeeds.
   */
  async restore(warn: (message: string) => void): Promise<void> {
    try {
      await this.update();
    } catch (error) {
      if (mayHaveGuards(this.services.workspace.root)) {
        const message = `its front door is closed, so no application answers over HTTP until you mend this and deploy again. ${messageOf(error)}`;
        this.impairment = { kind: "FAILING", message };
        warn(`The runtime has started, but ${message}`);
      } else {
        warn(`The front door uses its defaults for now. ${messageOf(error)}`);
        await this.frontDoor.open({}, undefined);
      }
    }
  }

  async #update(): Promise<() => Promise<void>> {
    const { workspace, production } = this.services;
    const before = this.frontDoor.address;
    const http = readConfigSection(workspace.root, "http") ?? {};
    const config = production?.http(http) ?? (workspace.isTemporary ? { ...http, port: 0 } : http);
    await this.#move(config, this.#storedPort());
    this.impairment = undefined;

    const moveBack = async (): Promise<void> => {
      const isLatestUpdate = this.frontDoor.address?.config === config;
      if (before && isLatestUpdate) await this.#move(before.config, before.port);
    };
    // The command's own error is the one that its caller needs.
    return () => this.#lock.run(LOCK, moveBack).catch((error: unknown) => console.error(messageOf(error)));
  }

  async #move(config: HttpConfig, lastPort: number | undefined): Promise<void> {
    const { production } = this.services;
    const port = await this.frontDoor.open(config, lastPort).catch((error: unknown) => {
      throw (production && cannotListen(error)) ?? error;
    });
    if (production) production.url = this.frontDoor.urlOf("/").slice(0, -1);
    // A port that `troupe.json` names is not stored, so that the front door leaves it when the file no longer names it.
    if (config.port !== undefined || port === this.#storedPort()) return;
    // The store logs a refusal, and the front door serves all the same.
    await this.services.store.put("listeners", { id: "http", port }).catch(ignore);
  }

  #storedPort(): number | undefined {
    return this.services.store.all("listeners")[0]?.port;
  }
}

/** This reads the file leniently, since a fault anywhere in it may be why `http` cannot be used. */
function mayHaveGuards(root: string): boolean {
  try {
    return GUARDS.some((key) => locateInConfig(root, ["http", key]) !== undefined);
  } catch {
    return true;
  }
}

/** Under `troupe serve`, the address may come from a flag or a default, and not from the file. */
function cannotListen(error: unknown): Error | undefined {
  const cause = (error as Error).cause as NodeJS.ErrnoException | undefined;
  if (cause?.syscall !== "listen" && cause?.syscall !== "getaddrinfo") return undefined;
  const advice = 'Free that address, or name another with --host and --port, or under "http" in the file.';
  return troupeError("INVALID_CONFIG", `The front door cannot listen: ${cause.message}. ${advice}`);
}
