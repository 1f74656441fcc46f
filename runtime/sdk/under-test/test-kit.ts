// What `troupe/testing` tells `connect()`. The two are bundled apart, so they meet in the state that all copies share.
import { sharedBetweenCopies } from "../../contracts/shared-state";

/** @internal */
export interface TestKit {
  /** The test actors that can be looked up, the latest first. */
  listed(): ListedActor[];
  unlist(actor: ListedActor): void;
  /** Stands for the process of the test actor whose code is executing, if there is one. */
  currentProcess(): TestProcess | undefined;
}

/** @internal */
export interface ListedActor {
  readonly handle: object;
  readonly Class: unknown;
  /** Absent unless an option has given the name. */
  readonly name: string | undefined;
  readonly className: string;
  readonly namespace: string;
  /** Empty unless the actor is a member. */
  readonly key: string;
}

/** @internal */
export interface TestProcess {
  /** Clean-ups run in the order in which they were given, and before the actor starts again. */
  atEnd(cleanUp: () => Promise<unknown>): void;
}

const shared = sharedBetweenCopies<{ testKit: TestKit }>();

/** @internal */
export function setTestKit(kit: TestKit): void {
  shared.testKit = kit;
}

/** @internal Gives nothing unless `troupe/testing` has been imported. */
export function testKit(): TestKit | undefined {
  return shared.testKit;
}
