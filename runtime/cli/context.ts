import { existsSync } from "node:fs";
import type { Command } from "commander";
import { messageOf } from "../base/thrown";
import { mendSdk } from "../code/init-project";
import { formatTarget, parseTarget } from "../contracts/target";
import { VERSION } from "../contracts/version";
import { Client } from "../sdk/tools/connection";
import { defaultNamespace, Troupe } from "../sdk/tools/troupe";
import { workspaceToUse } from "../storage/isolation";
import { maskSecretsOf } from "../storage/known-secrets";
import { describeOtherVersion } from "../views/runtime";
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
    return new Output(this.#options.json === true);
  }

  get client(): Client {
    this.#client ??= this.#createClient();
    return this.#client;
  }

  get troupe(): Troupe {
    return new Troupe(this.client, this.namespace);
  }

  get namespace(): string {
    return this.#options.namespace ?? defaultNamespace();
  }

  /** Takes the place of `--workspace`. It has to come before the first use of `client`. */
  useWorkspace(folder: string): void {
    this.program.setOptionValue("workspace", folder);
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

  get #options(): GlobalOptions {
    return this.program.opts<GlobalOptions>();
  }

  /** The client warns, once, if the runtime that it reaches is of another release. */
  #createClient(): Client {
    const client = new Client(workspaceToUse(this.#options.workspace), { role: "program" });
    maskSecretsOf(client.workspace.root);
    try {
      mendSdk(client.workspace);
    } catch (error) {
      this.output.note(`Could not put node_modules/troupe back: ${messageOf(error)}`);
    }
    const unsubscribe = client.control.changes.subscribe(() => {
      const version = client.control.socket?.greeting.version ?? VERSION;
      if (version === VERSION) return;
      unsubscribe();
      this.output.note(`${describeOtherVersion(version)} "troupe stop" lets this one take over.`);
    });
    return client;
  }
}
