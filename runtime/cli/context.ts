import { existsSync } from "node:fs";
import type { Command } from "commander";
import { formatTarget, parseTarget } from "../contracts/target";
import { VERSION } from "../contracts/version";
import { Client } from "../sdk/client";
import { defaultNamespace } from "../sdk/namespace";
import { Troupe } from "../sdk/troupe";
import { Workspace } from "../storage/workspace";
import { Output } from "./output";

interface GlobalOptions {
  readonly workspace?: string;
  readonly namespace?: string;
  readonly json?: boolean;
}

/** What every command works with. Nothing is connected or started until a command asks. */
export class Context {
  #client: Client | undefined;

  constructor(private readonly program: Command) {}

  get output(): Output {
    return new Output(this.program.opts<GlobalOptions>().json === true);
  }

  get client(): Client {
    if (this.#client) return this.#client;
    const { control } = (this.#client = new Client(Workspace.find(this.program.opts<GlobalOptions>().workspace), {
      role: "program",
    }));
    const unsubscribe = control.changes.subscribe(() => {
      const { version = VERSION } = control.socket?.greeting ?? {};
      if (version === VERSION) return;
      unsubscribe();
      this.output.note(
        `This is Troupe ${VERSION}, and the running runtime is ${version}. "troupe stop" lets this one take over.`,
      );
    });
    return this.#client;
  }

  get troupe(): Troupe {
    return new Troupe(this.client, this.namespace);
  }

  get namespace(): string {
    return this.program.opts<GlobalOptions>().namespace ?? defaultNamespace();
  }

  /** A path that was typed is relative to the current folder or, failing that, to the workspace. */
  target(text: string): string {
    const here = parseTarget(text, process.cwd());
    const there = parseTarget(text, this.client.workspace.root);
    const chosen = !existsSync(here.file) && existsSync(there.file) ? there : here;
    return formatTarget(chosen);
  }

  close(): void {
    this.#client?.close();
  }
}
