/** What a server is, in a few words, such as "Express server" for one that its file starts, or else "Express app". */
export function serverLabel({ framework, isStarted }: { framework: string; isStarted: boolean }): string {
  const isApp = !isStarted && !["HTTP", "WebSocket", "socket.io"].includes(framework);
  return `${framework} ${isApp ? "app" : "server"}`;
}
