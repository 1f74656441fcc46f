/** What it takes of a `Call` to submit it later. */
export interface DelayableCall {
  readonly key: string;
  readonly isSettled: boolean;
  readonly route: {
    readonly delayedCalls?: Map<string, Promise<void>>;
    submit(call: DelayableCall): void;
  };
  whenSettled(cleanUp: () => void): void;
}

/** Submits the call once it is `ready` and, on a route that keeps order, after the delayed calls made before it. */
export function submitInTurn(call: DelayableCall, ready?: Promise<void>): void {
  const { route, key } = call;
  const { delayedCalls } = route;
  // A call that fails or is cancelled while it waits must not hold up the calls behind it.
  const settled = new Promise<void>((resolve) => call.whenSettled(resolve));
  const submitted = Promise.all([delayedCalls?.get(key), Promise.race([ready, settled])]).then(() => {
    if (delayedCalls?.get(key) === submitted) delayedCalls.delete(key);
    if (!call.isSettled) route.submit(call);
  });
  delayedCalls?.set(key, submitted);
}
