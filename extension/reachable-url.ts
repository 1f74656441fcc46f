import * as vscode from "vscode";

const handedOut = new Map<string, string>();

/** The URL by which the user's own machine reaches a port beside the workspace. In a remote window it is forwarded. */
export async function reachableUrl(url: string): Promise<string> {
  const reachable = (await vscode.env.asExternalUri(vscode.Uri.parse(url))).toString(true);
  handedOut.set(url, reachable);
  return reachable;
}

/** What `reachableUrl` has made of the URL, which the user may paste back. Unlike that function, this forwards no port. */
export function aliasesOf(url: string): string[] {
  const reachable = handedOut.get(url);
  return reachable ? [reachable] : [];
}
