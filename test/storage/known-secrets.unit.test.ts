import assert from "node:assert/strict";
import { learnSecrets, maskCertainSecrets, maskSecrets, maskSecretsIn } from "../../runtime/storage/known-secrets";

describe("the known secrets", () => {
  before(() => {
    const variables = { UNIT_TOKEN: 'tok"en/with+signs!', UNIT_PIN_SECRET: "90817263", UNIT_REGION: "somewhere-9" };
    learnSecrets({ ...variables, UNIT_FOLDER: __dirname }, { all: true });
  });

  it("are masked as they are, in a URL, in JSON and in basic authentication", () => {
    const secret = 'tok"en/with+signs!';
    const forms = [secret, encodeURIComponent(secret), JSON.stringify(secret), btoa(`${secret}:`)];
    assert.deepEqual(forms.map(maskSecrets), ["$UNIT_TOKEN", "$UNIT_TOKEN", '"$UNIT_TOKEN"', "$UNIT_TOKEN"]);
  });

  it("are masked in a form", () => {
    assert.equal(maskSecrets(String(new URLSearchParams({ pw: 'tok"en/with+signs!' }))), "pw=$UNIT_TOKEN");
  });

  it("do not include the path of an existing folder", () => {
    assert.equal(maskSecrets(`at ${__filename}`), `at ${__filename}`);
  });

  it("leave a row's numbers and ordinary values alone", () => {
    const row = { pin: 90817263, region: "somewhere-9", url: "https://a.invalid/?token=x", own: 'tok"en/with+signs!' };
    assert.deepEqual(JSON.parse(maskCertainSecrets(JSON.stringify(row))), { ...row, own: "$UNIT_TOKEN" });
  });

  it("are masked in an error's fields and causes, also round a cycle, and its code stays", () => {
    const cause = Object.assign(new Error("in somewhere-9"), { headers: { authorization: "Bearer unknown" } });
    const error = Object.assign(new Error("failed", { cause }), { code: "somewhere-9", all: [cause] });
    Object.assign(cause, { parent: error });
    maskSecretsIn(error);
    assert.deepEqual(
      [cause.message, cause.headers, error.code],
      ["in $UNIT_REGION", { authorization: "[masked]" }, "somewhere-9"],
    );
    assert.doesNotMatch(cause.stack!, /somewhere-9/);
  });
});
