import * as vscode from "vscode";
import { messageOf } from "../../runtime/base/thrown";
import { formatDuration } from "../../runtime/base/words";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { jsonOrText } from "../../runtime/contracts/values/json";
import { reachableUrl } from "../reachable-url";
import type { CommandHandler } from "./command-context";
import { pickApplication } from "./pick-deployment";
import { askText, cancellable } from "./prompts";

/** What the user types: a method, a path, and perhaps a body. */
const REQUEST = /^\s*(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)\s+(\/\S*)\s*(.*)$/is;
const MAX_SHOWN_BYTES = 1024 * 1024;

export const copyUrl: CommandHandler = async (context, row) => {
  const { url } = await pickApplication(context, row, "Copy URL");
  await vscode.env.clipboard.writeText(await reachableUrl(url));
  vscode.window.setStatusBarMessage("Copied the URL", 3000);
};

/** This needs no `reachableUrl`, because `openExternal` forwards the port by itself. */
export const openUrl: CommandHandler = async (context, row) => {
  const { url } = await pickApplication(context, row, "Open in Browser");
  await vscode.env.openExternal(vscode.Uri.parse(url));
};

export const sendRequest: CommandHandler = async (context, row) => {
  const title = "Send Request";
  const application = await pickApplication(context, row, title);
  const typed = await askText({
    title,
    prompt: `A method, a path below ${application.url}, and a body if there is one`,
    value: "GET /",
    valueSelection: [5, 5],
    problemOf(text) {
      const { method, body } = parseRequest(text);
      if (!method) return 'Write it as GET /path, or as POST /path {"a": 1}.';
      return body && /^(GET|HEAD)$/i.test(method) ? `A ${method} request has no body.` : undefined;
    },
  });
  const request = parseRequest(typed);
  const method = request.method.toUpperCase();
  const url = application.url.replace(/\/$/, "") + request.path;
  const text = await cancellable(`${method} ${request.path}`, (signal) => exchange(method, url, request.body, signal));
  await context.inspector.showText(`Response of ${application.name}`, "response", text);
};

/** Every part is empty if the text is not a request. */
function parseRequest(text: string): { method: string; path: string; body: string } {
  const [, method = "", path = "", body = ""] = REQUEST.exec(text) ?? [];
  return { method, path, body };
}

/** Sends a request, and gives the response as the text of a document. */
async function exchange(method: string, url: string, body: string, signal: AbortSignal): Promise<string> {
  const isJson = jsonOrText(body) !== body;
  const headers = isJson ? { "content-type": "application/json" } : undefined;
  const startedMs = performance.now();
  let response: Response;
  try {
    response = await fetch(url, { method, headers, body: body || undefined, signal, redirect: "manual" });
  } catch (error) {
    if (signal.aborted) throw error;
    // The error itself only says "fetch failed". Its cause says why.
    const reason = messageOf((error as Error).cause ?? error);
    throw troupeError("DEPLOYMENT_UNAVAILABLE", `${method} ${url} failed: ${reason}`);
  }
  const content = await readUpToLimit(response, signal);
  return [
    `${method} ${url}`,
    `${response.status} ${response.statusText} in ${formatDuration(performance.now() - startedMs)}`,
    ...[...response.headers].map(([name, value]) => `${name}: ${value}`),
    "",
    content,
  ].join("\n");
}

/** A response may be an endless stream, so cancelling shows what has come until then. */
async function readUpToLimit(response: Response, signal: AbortSignal): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_SHOWN_BYTES) break;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  return Buffer.concat(chunks).toString();
}
