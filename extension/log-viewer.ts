import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import * as vscode from "vscode";
import { ignore } from "../runtime/base/deferred";
import { framesOf } from "../runtime/contracts/errors/stack";
import type { LogSource } from "../runtime/contracts/runtime";
import type { Client } from "../runtime/sdk/client";
import { LogFollower } from "../runtime/sdk/tools/log-follower";
import { linkTo } from "./notifier";

const FOLLOW_MS = 300;
const BACKLOG_BYTES = 1024 * 1024;
const MAX_SHOWN_LENGTH = 20 * BACKLOG_BYTES;
const MAX_CHANNELS = 6;
const CHANNEL_PREFIX = "Troupe Log";
/** Only the end of a long log is searched for frames, since that is done again as it grows. */
const MAX_LINKED_LINES = 5000;

interface Followed {
  readonly channel: vscode.OutputChannel;
  readonly following: AbortController;
}

/** Shows logs in the Output panel as they grow, each in a channel of its own, with a link on each frame of a stack. */
export class LogViewer implements vscode.DocumentLinkProvider, vscode.Disposable {
  /** The one that was shown longest ago comes first. */
  readonly #open = new Map<string, Followed>();
  readonly #links = vscode.languages.registerDocumentLinkProvider({ scheme: "output" }, this);

  async show(client: Client, name: string, title = name): Promise<void> {
    // The runtime's own log matters most when the runtime cannot be asked.
    const sources: LogSource[] =
      name === "runtime"
        ? [{ label: "", path: client.workspace.runtimeLog }]
        : await client.control.request("logs.find", { name });
    const { channel, following } = this.#channelFor(
      title
        .replace(/[^\p{L}\p{N} ._#-]+/gu, " ")
        .trim()
        .slice(0, 40),
    );
    const { signal } = following;
    const follower = new LogFollower(BACKLOG_BYTES);
    const read = (final: boolean): string => stripVTControlCharacters(follower.read({ final }));
    follower.include(sources);
    channel.replace(`Log of ${title}\n\n${read(false)}`);
    channel.show(true);

    const follow = async (): Promise<void> => {
      for (let [more, length] = [true, 0]; more;) {
        await sleep(FOLLOW_MS, undefined, { signal });
        if (!isAnyVisible()) continue;
        more = await follower.refresh(client.control, { name });
        signal.throwIfAborted();
        const text = read(!more);
        // After a long while, it starts again from the log's end.
        if ((length += text.length) > MAX_SHOWN_LENGTH) return this.show(client, name, title);
        if (text) channel.append(text);
      }
    };
    follow().catch(ignore);
  }

  /** The editor links some paths by itself, but none with a space in it or outside the folder. */
  provideDocumentLinks(document: vscode.TextDocument): vscode.DocumentLink[] {
    if (!document.uri.path.includes(CHANNEL_PREFIX)) return [];
    const links: vscode.DocumentLink[] = [];
    for (let line = Math.max(0, document.lineCount - MAX_LINKED_LINES); line < document.lineCount; line++) {
      const { text } = document.lineAt(line);
      const [frame] = framesOf(text.replace(/^\[[^\]]*\] | \{$/g, ""));
      const place = frame && /(?:\(|at (?:async )?)((?:file:|\/|\w:\\).*:\d+:\d+)/d.exec(text)?.indices?.[1];
      if (place) links.push(new vscode.DocumentLink(new vscode.Range(line, place[0], line, place[1]), linkTo(frame)));
    }
    return links;
  }

  dispose(): void {
    this.#links.dispose();
    for (const title of this.#open.keys()) this.#close(title);
  }

  #channelFor(title: string): Followed {
    const before = this.#open.get(title);
    before?.following.abort();
    this.#open.delete(title);
    const [oldest] = this.#open.keys();
    if (oldest !== undefined && this.#open.size >= MAX_CHANNELS) this.#close(oldest);
    const channel = before?.channel ?? vscode.window.createOutputChannel(`${CHANNEL_PREFIX}: ${title}`, "log");
    const followed = { channel, following: new AbortController() };
    this.#open.set(title, followed);
    return followed;
  }

  #close(title: string): void {
    this.#open.get(title)?.following.abort();
    this.#open.get(title)?.channel.dispose();
    this.#open.delete(title);
  }
}

/** The editor has no word for which channel is in view, so any of these counts for all of them. */
function isAnyVisible(): boolean {
  return vscode.window.visibleTextEditors.some(
    ({ document: { uri } }) => uri.scheme === "output" && uri.path.includes(CHANNEL_PREFIX),
  );
}
