import { appendFileSync } from "node:fs";
import { systemClock } from "../../base/clock";
import { count } from "../../base/words";
import type { HttpConfig } from "../../contracts/config";
import { httpOptions, SERVE_HEALTH_PATH } from "../../contracts/deployments/options";
import { maskSecrets, maskSecretsOf } from "../../storage/known-secrets";
import type { Workspace } from "../../storage/workspace";
import { redirectLog } from "../runtime-log";
import { JobOutput } from "./job-output";
import { type LogFields, type LogFormat, LogStream } from "./log-stream";
import { StandardOutput } from "./standard-output";

/** How long a reader of standard output may hold up the exit. */
const FLUSH_MS = 5000;

export interface ServeFlags {
  readonly host?: string | undefined;
  readonly port?: number | undefined;
  readonly log: LogFormat;
}

/** What sets a runtime under `troupe serve` apart: where its logs go, its defaults for `http`, and whether it is ready. */
export class Production {
  /** False until the runtime has converged on its file for the first time. */
  isReady = false;
  /** The front door's own URL, from the moment that it is open. */
  url = "";
  readonly logs: LogStream;
  readonly jobOutput: JobOutput;
  readonly #output = new StandardOutput(process.stdout, (lines) =>
    this.say(`Left out ${count(lines, "line")}, because standard output was read too slowly. "troupe logs" has them.`),
  );

  /** From now on, all that this process logs goes to standard output. */
  constructor(
    readonly workspace: Workspace,
    private readonly flags: ServeFlags,
  ) {
    this.logs = new LogStream(flags.log, (lines) => this.#output.write(lines));
    this.jobOutput = new JobOutput(this.logs, workspace, systemClock);
    maskSecretsOf(workspace.root);
    redirectLog((message) => this.say(message));
  }

  /** The file's `http`, over the defaults for production and under the flags. It names a port, so that no other is taken. */
  http(fromFile: HttpConfig): HttpConfig {
    return {
      ...fromFile,
      host: this.flags.host ?? fromFile.host,
      port: this.flags.port ?? fromFile.port ?? httpOptions.defaults.port,
      healthPath: fromFile.healthPath ?? SERVE_HEALTH_PATH,
      showErrors: fromFile.showErrors ?? false,
    };
  }

  becomeReady(): void {
    this.isReady = true;
    // The address is no secret, although it may be the value of a variable.
    const message = `Troupe is ready at ${this.url}`;
    this.logs.say(message, { event: "ready", url: this.url });
    this.#addToRuntimeLog(message);
  }

  say(message: string, fields?: LogFields): void {
    const masked = maskSecrets(message);
    this.logs.say(masked, fields);
    this.#addToRuntimeLog(masked);
  }

  /** Comes before the exit, which drops whatever has not been written. */
  async flush(): Promise<void> {
    this.jobOutput.flush();
    const isWritten = await this.#output.flush(FLUSH_MS);
    if (!isWritten) this.#addToRuntimeLog("Left out the last lines, because standard output was read too slowly.");
  }

  #addToRuntimeLog(message: string): void {
    try {
      appendFileSync(this.workspace.runtimeLog, `[${new Date().toISOString()}] ${message}\n`, { mode: 0o600 });
    } catch {
      // The disk is full, or the state folder has not been made.
    }
  }
}
