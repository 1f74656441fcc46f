// What the page and a room say to each other, as JSON.

export interface Message {
  /** Counts up from 1 in each room, without gaps, so a client can tell what it has missed. */
  id: number;
  /** Chosen by the sender, so that a post which arrives twice is stored once. */
  token: string;
  user: string;
  text: string;
  atMs: number;
}

export type RoomEvent =
  /** The latest page of the history, which a client gets whenever it connects. */
  | { type: "welcome"; messages: Message[] }
  /** A new message, or a page that the client has asked for. */
  | { type: "messages"; messages: Message[] }
  | { type: "present"; users: string[] };

export type ClientRequest = { type: "post"; token: string; text: string } | { type: "history"; beforeId: number };

const MAX_TEXT_LENGTH = 2000;

/** A client can send anything, so this gives nothing unless the request is in order. */
export function parseRequest(data: unknown): ClientRequest | undefined {
  const { type, token, text, beforeId } = parseObject(data);
  if (type === "history" && typeof beforeId === "number" && Number.isSafeInteger(beforeId)) return { type, beforeId };
  if (type !== "post" || typeof token !== "string" || typeof text !== "string") return undefined;
  const isInOrder = /^[\w-]{1,64}$/.test(token) && text.trim() !== "" && text.length <= MAX_TEXT_LENGTH;
  return isInOrder ? { type, token, text } : undefined;
}

function parseObject(data: unknown): Record<string, unknown> {
  try {
    return typeof data === "string" ? { ...JSON.parse(data) } : {};
  } catch {
    return {};
  }
}
