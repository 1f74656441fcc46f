import { randomId } from "../../base/ids";

const PREFIX = "test-";

/** The id of an actor of `testActor`. Its handle may reach a runtime, which can tell from the id why it knows no such actor. */
export function newTestActorId(): string {
  return PREFIX + randomId();
}

export function isTestActorId(id: string): boolean {
  return id.startsWith(PREFIX);
}
