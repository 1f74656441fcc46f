import * as vscode from "vscode";

/** The URL by which the user's own machine reaches a port beside the workspace. In a remote window it is forwarded. */
export async function reachableUrl(url: string): Promise<string> {
  return (await vscode.env.asExternalUri(vscode.Uri.parse(url))).toString(true);
}
