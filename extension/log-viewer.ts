import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import * as vscode from "vscode";
import type { LogSource } from "../runtime/protocol/control";
import { ignore } from "../runtime/protocol/deferred";
import type { Client } from "../runtime/sdk/client";
import { LogFollower } from "../runtime/sdk/follow-logs";

const FOLLOW_MS = 300;
const BACKLOG_BYTES = 1024 * 1024;

/** Shows one log at a time in the Output panel, and follows it as it grows. */
export class LogViewer implements vscode.Disposable {
  #channel: vscode.OutputChannel | undefined;
  #following: AbortController | undefined;

  async show(client: Client, name: string, title = name): Promise<void> {
    // The runtime's own log matters most when the runtime cannot be asked.
    const sources: LogSource[] =
      name === "runtime"
        ? [{ label: "", path: client.workspace.runtimeLog }]
        : await client.control.request("logs.find", { name });
    this.#following?.abort();
    const { signal } = (this.#following = new AbortController());
    const channel = (this.#channel ??= vscode.window.createOutputChannel("Troupe Logs", "log"));
    const follower = new LogFollower(BACKLOG_BYTES);
    const read = (final: boolean): string => stripVTControlCharacters(follower.read({ final }));
    follower.include(sources);
    channel.replace(`Log of ${title}\n\n${read(false)}`);
    channel.show(true);

    const follow = async (): Promise<void> => {
      for (let more = true; more;) {
        await sleep(FOLLOW_MS, undefined, { signal });
        more = await follower.refresh(client.control, { name });
        signal.throwIfAborted();
        const text = read(!more);
        if (text) channel.append(text);
      }
    };
    follow().catch(ignore);
  }

  dispose(): void {
    this.#following?.abort();
    this.#channel?.dispose();
  }
}
