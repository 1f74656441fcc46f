import assert from "node:assert/strict";
import { hostToSend } from "../../extension/commands/deployments/send-request";

describe("the host that Send Request names", () => {
  function check(allowedHosts: string[] | undefined, expected: string | undefined, url = "http://127.0.0.1:8000/a") {
    it(`is ${expected ?? "the URL's own"} where ${JSON.stringify(allowedHosts)} are allowed`, () => {
      assert.equal(hostToSend(url, { allowedHosts }), expected);
    });
  }

  check(undefined, undefined);
  check(["shop.test", "127.0.0.1"], undefined);
  check(["127.0.0.1:8000"], undefined);
  check(["::1"], undefined, "http://[::1]:8000/");
  check(["shop.test", "localhost"], "localhost");
  check([".shop.test"], "shop.test");
  check(["shop.test:8443"], "shop.test:8443");
});
