import type { Message } from "./protocol";

/** Stands in for an e-mail or a push message. It shows in "troupe logs rooms". If it throws, the room tries again. */
export async function notify(user: string, room: string, message: Message) {
  console.log(`To ${user}: ${message.user} has mentioned you in ${room}.`);
}
