import type { IncomingMessage } from "node:http";
import * as vscode from "vscode";
import { Scrubber } from "../../runtime/base/secrets";
import { messageOf } from "../../runtime/base/thrown";
import { formatDuration } from "../../runtime/base/words";
import type { FrontDoorAccess } from "../../runtime/contracts/deployments/methods";
import { troupeError } from "../../runtime/contracts/errors/errors";
import { jsonOrText } from "../../runtime/contracts/values/json";
import { aliasesOf, reachableUrl } from "../reachable-url";
import type { CommandHandler } from "./command-context";
import { openInBrowser } from "./deployments/open-in-browser";
import { pickApplication } from "./deployments/pick-deployment";
import { decodedBodyOf, hostToSend, send } from "./deployments/send-request";
import { parseRequest, type TypedRequest } from "./deployments/typed-request";
import { askText } from "./prompts";
import { cancellable } from "./prompts/progress";

const MAX_SHOWN_BYTES = 1024 * 1024;

export const copyUrl: CommandHandler = async (context, row) => {
  const { url } = await pickApplication(context, row, "Copy URL");
  await vscode.env.clipboard.writeText(await reachableUrl(url));
  vscode.window.setStatusBarMessage("Copied the URL", 3000);
};

export const openUrl: CommandHandler = async (context, row) => {
  const { url } = await pickApplication(context, row, "Open in Browser");
  await openInBrowser(context, url);
};

export const sendRequest: CommandHandler = async (context, row) => {
  const title = "Send Request";
  const application = await pickApplication(context, row, title);
  const parse = (text: string): TypedRequest | string =>
    parseRequest(text, application.url, aliasesOf(application.url));
  const typed = await askText({
    title,
    prompt: `A method, a path below ${application.url}, and a body if there is one`,
    value: "GET /",
    valueSelection: [5, 5],
    problemOf(text) {
      const parsed = parse(text);
      return typeof parsed === "string" ? parsed : undefined;
    },
    mismatchOf(text) {
      const { doubt } = parse(text) as TypedRequest;
      return doubt === undefined ? undefined : { text: doubt, isCertain: false };
    },
  });
  const request = parse(typed) as TypedRequest;
  const access = await context.monitor.client.control.request("deployments.access", {});
  const text = await cancellable(maskedLineOf(request), (signal) => exchange(request, access, signal));
  await context.inspector.showText(`Response of ${application.name}`, "response", text);
};

/** For notifications and the log, which a token in the query must stay out of. */
function maskedLineOf({ method, url }: TypedRequest): string {
  return new Scrubber().scrub(`${method} ${url}`);
}

/** Sends a request, and gives what was sent and the response as the text of a document. */
async function exchange(request: TypedRequest, access: FrontDoorAccess, signal: AbortSignal): Promise<string> {
  const { method, url, body } = request;
  const isJson = jsonOrText(body) !== body;
  const host = hostToSend(url, access);
  const headers: Record<string, string> = host ? { host } : {};
  if (body) headers["content-type"] = isJson ? "application/json" : "text/plain;charset=UTF-8";
  const startedMs = performance.now();
  let response: IncomingMessage;
  try {
    response = await send({ ...request, headers }, access, signal);
  } catch (error) {
    if (signal.aborted) throw error;
    throw troupeError("DEPLOYMENT_UNAVAILABLE", `${maskedLineOf(request)} failed: ${messageOf(error)}`);
  }
  const content = await readUpToLimit(response, signal);
  const { statusCode = 0, statusMessage = "", headersDistinct } = response;
  return [
    `${method} ${url}`,
    ...(host ? [`with the host ${host}, from "allowedHosts"`] : []),
    ...(body ? [`with the ${isJson ? "JSON" : "text"} body: ${body}`] : []),
    "",
    `${statusCode} ${statusMessage} in ${formatDuration(performance.now() - startedMs)}`,
    ...Object.entries(headersDistinct).flatMap(([name, values = []]) => values.map((value) => `${name}: ${value}`)),
    "",
    content,
  ].join("\n");
}

/** A response may be an endless stream. Whatever ends the reading early, this gives what has come, and says why. */
async function readUpToLimit(response: IncomingMessage, signal: AbortSignal): Promise<string> {
  const chunks: Uint8Array[] = [];
  const received = (): string => Buffer.concat(chunks).toString();
  let size = 0;
  try {
    for await (const chunk of decodedBodyOf(response) as AsyncIterable<Uint8Array>) {
      chunks.push(chunk);
      size += chunk.length;
      if (size > MAX_SHOWN_BYTES) return `${received()}\n\n[The response is cut off here, after its first MiB.]`;
    }
  } catch (error) {
    const why = signal.aborted ? "You cancelled the request here" : `The response broke off here: ${messageOf(error)}`;
    return `${received()}\n\n[${why}.]`;
  }
  return received();
}
