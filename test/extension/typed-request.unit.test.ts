import assert from "node:assert/strict";
import { parseRequest, type TypedRequest } from "../../extension/commands/deployments/typed-request";

const BASE = "http://127.0.0.1:8000/api";
const FORWARDED = "https://editor.example/proxy/8000/api";

describe("a typed request", () => {
  function check(typed: string, line: string, body = "", isInDoubt = false) {
    it(`sends ${typed} as ${line} ${body}`, () => {
      const [method, path] = line.split(" ");
      const { doubt, ...request } = parseRequest(typed, BASE, [FORWARDED]) as TypedRequest;
      assert.deepEqual(request, { method, url: BASE + path, body });
      assert.equal(doubt !== undefined, isInDoubt);
    });
  }
  check("GET /?text=hello world", "GET /?text=hello%20world");
  check("  get /my file?q=größe & more ", "GET /my%20file?q=gr%C3%B6%C3%9Fe%20&%20more");
  check("GET /?q=100% of #5&done=a%20b", "GET /?q=100%25%20of%20%235&done=a%20b");
  check('GET /?filter={"a": 1}', "GET /?filter={%22a%22:%201}");
  check("GET /x HTTP/1.1", "GET /x");
  check("get", "GET /");
  check("health", "GET /health");
  check("/health", "GET /health");
  check("?text=hello world", "GET /?text=hello%20world");
  check(`${BASE}/x?text=a b`, "GET /x?text=a%20b");
  check("delete localhost:8000/api?id=1", "DELETE /?id=1");
  check(`POST ${FORWARDED}/x hi`, "POST /x", "hi");
  check("post / hello  world", "POST /", "hello  world");
  check("POST / see [1]", "POST /", "see [1]");
  check('POST {"a": 1}', "POST /", '{"a": 1}');
  check('/embed {"a": 1}', "POST /embed", '{"a": 1}');
  check('POST /x {"a": [1], "b": {}', "POST /x", '{"a": [1], "b": {}');
  check('POST /x {"a": 1, "b": [2]', "POST /x", '{"a": 1, "b": [2]');
  check("DELETE /?name=John Smith", "DELETE /?name=John%20Smith");
  check("GET /?q=see [1]", "GET /?q=see%20[1]");
  check('DELETE /?all=1 {"ids": [1]}', "DELETE /?all=1", '{"ids": [1]}');
  check("DELETE /my file", "DELETE /my", "file", true);
  check("POST /?lang=en hello world", "POST /?lang=en", "hello world", true);
  check('POST /?text=hello world {"a": [1]}', "POST /?text=hello%20world", '{"a": [1]}', true);
  check("POST /?id=1 a=2&b=3", "POST /?id=1", "a=2&b=3", true);
  check('PUT "/?text=hello world" the body', "PUT /?text=hello%20world", "the body");

  function checkRefused(typed: string, problem: RegExp) {
    it(`refuses "${typed}"`, () => assert.match(parseRequest(typed, BASE) as string, problem));
  }
  checkRefused(" ", /Write it as/);
  checkRefused("GTE /x", /Write it as/);
  checkRefused("POST hello world", /Write it as/);
  checkRefused('GET /x {"a": 1}', /GET request has no body/);
  checkRefused("GET / hello", /GET request has no body/);
  checkRefused(`${BASE}x`, /not a URL of the application/);
  checkRefused("GET http://127.0.0.1:8001/api", /not a URL of the application/);
  checkRefused("GET http://", /not a URL of the application/);

  it("stays at the application's host under the route /", () => {
    const { url } = parseRequest("GET //x/y", "http://127.0.0.1:8000/") as { url: string };
    assert.equal(new URL(url).host, "127.0.0.1:8000");
  });
});
