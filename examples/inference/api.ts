import { connect, type Handle } from "troupe";
import type { Detector } from "./detector";

/** Speaks HTTP, and leaves the work to the deployment beside it, which scales by itself. */
export class Api {
  #detector!: Handle<Detector>;

  async onStart() {
    this.#detector = await (await connect()).deployments.get<Detector>("Detector");
  }

  async fetch(request: Request) {
    try {
      return await this.#detector.detect(await request.text());
    } catch (error) {
      if (error instanceof RangeError) return Response.json({ error: error.message }, { status: 400 });
      throw error;
    }
  }
}
