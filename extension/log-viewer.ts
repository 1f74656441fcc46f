import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import * as vscode from "vscode";
import { ignore } from "../runtime/base/deferred";
import { framesOf } from "../runtime/contracts/errors/stack";
import type { LogSource } from "../runtime/contracts/runtime";
import type { Client } from "../runtime/sdk/tools/connection";
import { LogFollower } from "../runtime/sdk/tools/log-follower";
import { linkTo } from "./notifier";

const FOLLOW_MS = 300;
const BACKLOG_BYTES = 1024 * 1024;
const MAX_SHOWN_LENGTH = 20 * BACKLOG_BYTES;
const MAX_CHANNELS = 6;
const MAX_TITLE_LENGTH = 40;
const CHANNEL_PREFIX = "Troupe Log";
/** Only the end of a long log is searched for frames, since that is done again as it grows. */
const MAX_LINKED_LINES = 5000;

/** What may stand around a frame on its line: a replica's label before it, and the brace that opens an error's fields. */
const AROUND_FRAME = /^\[[^\]]*\] | \{$/g;
/** Captures the `file:line:column` of a frame. */
const FRAME_LOCATION = /(?:\(|at (?:async )?)((?:file:|\/|\w:\\).*:\d+:\d+)/d;

interface LogChannel {
  readonly channel: vscode.OutputChannel;
  readonly following: AbortController;
  /** Set while the log is complete, and so is not followed. */
  ended?: { readonly client: Client; readonly name: string | undefined; readonly follow: () => void } | undefined;
}

/** Shows logs in the Output panel as they grow, each in a channel of its own, with a link on each frame of a stack. */
export class LogViewer implements vscode.DocumentLinkProvider, vscode.Disposable {
  /** By title. The channel that was shown longest ago comes first, and is closed first. */
  readonly #open = new Map<string, LogChannel>();
  readonly #links = vscode.languages.registerDocumentLinkProvider({ scheme: "output" }, this);

  /** Without a name, shows all logs. */
  async show(client: Client, name: string | undefined, title = name ?? "everything"): Promise<void> {
    // The runtime's own log matters most when the runtime cannot be asked.
    const sources: LogSource[] =
      name === "runtime"
        ? [{ label: "", path: client.workspace.runtimeLog }]
        : await client.control.request("logs.find", { name });
    const opened = this.#channelFor(channelTitle(title));
    const { channel, following } = opened;
    const { signal } = following;
    const follower = new LogFollower(BACKLOG_BYTES);
    const read = (final: boolean): string => stripVTControlCharacters(follower.read({ final }));
    follower.include(sources);
    channel.replace(`Log of ${title}\n\n${read(false)}`);
    channel.show(true);

    const follow = async (): Promise<void> => {
      let mayGrow = true;
      let shownLength = 0;
      while (mayGrow) {
        await sleep(FOLLOW_MS, undefined, { signal });
        if (!isAnyVisible()) continue;
        mayGrow = await follower.refresh(client.control, { name });
        signal.throwIfAborted();
        const text = read(!mayGrow);
        shownLength += text.length;
        // A channel must not grow for ever, so a long one starts again from the end of the log.
        if (shownLength > MAX_SHOWN_LENGTH) return this.show(client, name, title);
        if (text) channel.append(text);
      }
      opened.ended = { client, name, follow: () => void follow().catch(ignore) };
    };
    follow().catch(ignore);
  }

  /** Goes on with a log that was complete, as that of a job is until the job is retried. */
  followAgain(client: Client, name: string): void {
    for (const opened of this.#open.values()) {
      const { ended } = opened;
      if (ended?.client !== client || ended.name !== name) continue;
      opened.ended = undefined;
      ended.follow();
    }
  }

  /** The editor links some paths by itself, but none with a space in it or outside the folder. */
  provideDocumentLinks(document: vscode.TextDocument): vscode.DocumentLink[] {
    if (!document.uri.path.includes(CHANNEL_PREFIX)) return [];
    const links: vscode.DocumentLink[] = [];
    for (let line = Math.max(0, document.lineCount - MAX_LINKED_LINES); line < document.lineCount; line++) {
      const { text } = document.lineAt(line);
      const [frame] = framesOf(text.replace(AROUND_FRAME, ""));
      const columns = frame && FRAME_LOCATION.exec(text)?.indices?.[1];
      if (!columns) continue;
      const [start, end] = columns;
      links.push(new vscode.DocumentLink(new vscode.Range(line, start, line, end), linkTo(frame)));
    }
    return links;
  }

  dispose(): void {
    this.#links.dispose();
    for (const title of this.#open.keys()) this.#close(title);
  }

  #channelFor(title: string): LogChannel {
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

/** Shortens a title, and keeps only letters, digits and a few marks of it. */
function channelTitle(title: string): string {
  const plain = title.replace(/[^\p{L}\p{N} ._#-]+/gu, " ");
  return plain.trim().slice(0, MAX_TITLE_LENGTH);
}

/** The editor does not say which channel is in view, so while any log is visible, all of them are followed. */
function isAnyVisible(): boolean {
  return vscode.window.visibleTextEditors.some(
    ({ document: { uri } }) => uri.scheme === "output" && uri.path.includes(CHANNEL_PREFIX),
  );
}
