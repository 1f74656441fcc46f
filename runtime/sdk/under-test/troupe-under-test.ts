import type { Actors } from "../actors/actors";
import type { Client } from "../client";
import type { Received } from "../handle-types";
import { Troupe } from "../troupe";
import type { SharedValue } from "../values/shared-value";
import { ActorsUnderTest } from "./actors-under-test";
import { testKit } from "./test-kit";

/** @internal A connection to a test's default runtime. To a test actor it behaves as a worker's connection would. */
export class TroupeUnderTest extends Troupe {
  override readonly actors: Actors;

  constructor(client: Client, namespace: string, release: () => Promise<void> | void) {
    super(client, namespace, () => {
      // A worker's client lasts as long as its process, and so do the values and actors that it owns.
      const testProcess = testKit()?.currentProcess();
      return testProcess ? testProcess.atEnd(async () => release()) : release();
    });
    this.actors = new ActorsUnderTest(client, namespace);
  }

  override async put<T>(value: T): Promise<SharedValue<Received<T>>> {
    const owner = testKit()?.currentProcess();
    const shared = await super.put(value);
    owner?.atEnd(() => shared.release());
    return shared;
  }
}
