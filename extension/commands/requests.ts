import * as vscode from "vscode";
import { messageOf } from "../../runtime/base/thrown";
import { formatDuration } from "../../runtime/base/words";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { jsonOrText } from "../../runtime/contracts/values/json";
import { reachableUrl } from "../reachable-url";
import { pickApplication } from "./pick-deployment";
import { askText, cancellable } from "./prompts";
import type { CommandHandler } from "./tools";

const REQUEST = /^\s*(GET|HEAD|POST|PUT|PATCH|DELETE|OPTIONS)\s+(\/\S*)\s*(.*)$/is;
const MAX_SHOWN_BYTES = 1024 * 1024;

export const copyUrl: CommandHandler = async (tools, row) => {
  const { url } = await pickApplication(tools, row, "Copy URL");
  await vscode.env.clipboard.writeText(await reachableUrl(url));
  vscode.window.setStatusBarMessage("Copied the URL", 3000);
};

/** The editor forwards the port by itself. */
export const openUrl: CommandHandler = async (tools, row) => {
  await vscode.env.openExternal(vscode.Uri.parse((await pickApplication(tools, row, "Open in Browser")).url));
};

export const sendRequest: CommandHandler = async (tools, row) => {
  const title = "Send Request";
  const application = await pickApplication(tools, row, title);
  const typed = await askText({
    title,
    prompt: `A method, a path below ${application.url}, and a body if there is one`,
    value: "GET /",
    valueSelection: [5, 5],
    problemOf(text) {
      const [, method, , body] = REQUEST.exec(text) ?? [];
      if (!method) return 'Write it as GET /path, or as POST /path {"a": 1}.';
      return body && /^(GET|HEAD)$/i.test(method) ? `A ${method} request has no body.` : undefined;
    },
  });
  const [, verb = "", path = "", body = ""] = REQUEST.exec(typed) ?? [];
  const method = verb.toUpperCase();
  const url = application.url.replace(/\/$/, "") + path;
  const headers = body && jsonOrText(body) !== body ? { "content-type": "application/json" } : undefined;

  const text = await cancellable(`${method} ${path}`, async (signal) => {
    const startedMs = performance.now();
    const response = await fetch(url, { method, headers, body: body || undefined, signal, redirect: "manual" }).catch(
      (error: unknown) => {
        throw signal.aborted
          ? error
          : troupeError(
              "DEPLOYMENT_UNAVAILABLE",
              `${method} ${url} failed: ${messageOf((error as Error).cause ?? error)}`,
            );
      },
    );
    const content = await readUpToLimit(response, signal);
    const head = [...response.headers].map((header) => header.join(": "));
    return [
      `${method} ${url}`,
      `${response.status} ${response.statusText} in ${formatDuration(performance.now() - startedMs)}`,
      ...head,
      "",
      content,
    ].join("\n");
  });
  await tools.inspector.showText(`Response of ${application.name}`, "response", text);
};

/** A response may be an endless stream, so cancelling shows what has come until then. */
async function readUpToLimit(response: Response, signal: AbortSignal): Promise<string> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  try {
    for await (const chunk of (response.body ?? []) as AsyncIterable<Uint8Array>) {
      chunks.push(chunk);
      if ((size += chunk.length) > MAX_SHOWN_BYTES) break;
    }
  } catch (error) {
    if (!signal.aborted) throw error;
  }
  return Buffer.concat(chunks).toString();
}
