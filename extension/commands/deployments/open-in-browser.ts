import * as vscode from "vscode";
import { CONFIG_FILE } from "../../../runtime/contracts/names";
import type { CommandContext } from "../command-context";
import { hostToSend } from "./send-request";

/** This needs no `reachableUrl`, because `openExternal` forwards the port by itself. */
export async function openInBrowser({ monitor, notifier }: CommandContext, applicationUrl: string): Promise<void> {
  const url = new URL(applicationUrl);
  const allowedHost = hostToSend(applicationUrl, await monitor.client.control.request("deployments.access", {}));
  if (allowedHost === "localhost" && url.hostname === "127.0.0.1") {
    url.hostname = allowedHost;
  } else if (allowedHost) {
    notifier.warn(
      `The front door refuses the address ${url.hostname}. Add it to "http.allowedHosts" in ${CONFIG_FILE}, or reach the application as ${allowedHost}.`,
    );
    return;
  }
  await vscode.env.openExternal(vscode.Uri.parse(url.href));
}
