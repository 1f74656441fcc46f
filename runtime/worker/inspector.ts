/** Lets a debugger attach to this process, on a free port of loopback, and gives the address. */
export async function openInspector(): Promise<string> {
  const inspector = await import("node:inspector");
  if (!inspector.url()) inspector.open(0, "127.0.0.1");
  return inspector.url() as string;
}

export async function closeInspector(): Promise<void> {
  const inspector = await import("node:inspector");
  inspector.close();
}
