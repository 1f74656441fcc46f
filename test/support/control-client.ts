import { once } from "node:events";
import { WebSocket } from "ws";
import type { Project } from "./project";
import { until } from "./wait";

export const withToken = (project: Project) => ({ authorization: `Bearer ${project.runtime.token}` });

/** A bare connection to the control port, which checks nothing before it sends. */
export async function openControl(project: Project, headers: Record<string, string> = withToken(project)) {
  const socket = new WebSocket(project.runtime.url, { headers });
  const messages: any[] = [];
  socket.on("message", (data) => messages.push(JSON.parse(String(data))));
  await once(socket, "open");
  let lastId = 0;
  const send = (method: string, params: unknown = {}) => {
    socket.send(JSON.stringify({ id: ++lastId, method, params }));
    return lastId;
  };
  const ask = (method: string, params: unknown = {}) => {
    const id = send(method, params);
    return until(() => messages.find((message) => message.id === id));
  };
  return { socket, messages, send, ask, [Symbol.dispose]: () => socket.terminate() };
}

export async function greetedControl(project: Project) {
  const client = await openControl(project);
  await client.ask("hello", { protocol: 1, role: "program" });
  return client;
}
