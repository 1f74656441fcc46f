import type { ServerResponse } from "node:http";
import type { HttpConfig } from "../../../contracts/config";
import { httpOptions } from "../../../contracts/deployments/options";
import type { ClientSockets } from "../../sockets/client-sockets";
import type { MetricsPage } from "../prometheus";
import type { ClientConnection } from "./client-connection";
import { Exchange, type ExchangeSettings } from "./exchange";
import { HostCheck } from "./hosts";
import { respondAndClose, respondWithFailure, respondWithText } from "./own-answers";
import { targetOf } from "./request-target";
import { isPathOf, Routes } from "./routes";
import type { Tunnel } from "./tunnel";

/** What the front door's own pages show. */
export interface Pages {
  metrics(): Promise<MetricsPage>;
  /** Nothing while every application can serve. */
  whyUnready(): string | undefined;
}

/** Decides who answers a request: an application, one of the front door's own pages, or a refusal. */
export class Dispatcher {
  routes = new Routes([]);
  #config: HttpConfig = {};
  #hosts = new HostCheck(undefined);
  #settings: ExchangeSettings;

  constructor(
    private readonly sockets: ClientSockets,
    private readonly pages: Pages,
  ) {
    this.#settings = this.#settingsOf({});
  }

  configure(config: HttpConfig, hosts: HostCheck): void {
    this.#config = config;
    this.#hosts = hosts;
    this.#settings = this.#settingsOf(config);
  }

  dispatch(connection: ClientConnection, response: ServerResponse, tunnel: Tunnel | undefined): void {
    const target = targetOf(response.req);
    if (typeof target === "string") return respondAndClose(response, 400, target);
    const { authority, path, query } = target;
    const verdict = this.#hosts.judge(authority);
    if (verdict === "invalid") {
      return respondAndClose(response, 400, "The request's host is not a valid name or address.");
    }
    // A probe names the machine by its address, which `allowedHosts` seldom lists.
    if (isPathOf(path, this.#config.healthPath)) return this.#serveHealth(response);
    if (verdict === "refused") return this.#refuseHost(response, authority);
    if (isPathOf(path, this.#config.metricsPath)) return this.#serveMetrics(connection, response);
    if (path === "*") {
      response.writeHead(200, { "content-length": 0 }).end();
      return;
    }

    const match = this.routes.match(path, query);
    if (!match) return this.#serveNotFound(response);
    const namedTarget = authority === "" ? { ...target, authority: localAuthorityOf(connection) } : target;
    new Exchange(connection, response, this.#settings, namedTarget, match, tunnel).start();
  }

  #settingsOf(config: HttpConfig): ExchangeSettings {
    const { requestTimeoutS, maxBodyMb, showErrors, healthPath, metricsPath } = httpOptions.withDefaults(config);
    const isServed = (path: string): boolean =>
      isPathOf(path, healthPath) || isPathOf(path, metricsPath) || this.routes.match(path, "") !== undefined;
    return { requestTimeoutS, maxBodyMb, showErrors, isServed, sockets: this.sockets };
  }

  #serveHealth(response: ServerResponse): void {
    const reason = this.pages.whyUnready();
    response.setHeader("cache-control", "no-store");
    if (reason === undefined) respondWithText(response, 200, "ok");
    else respondWithText(response, 503, this.#withDetail("Not ready.", reason));
  }

  #serveMetrics(connection: ClientConnection, response: ServerResponse): void {
    connection.hold();
    this.pages.metrics().then(
      ({ contentType, text }) => response.writeHead(200, { "content-type": contentType }).end(text),
      (error: unknown) => respondWithFailure(response, error, this.#settings.showErrors),
    );
  }

  #refuseHost(response: ServerResponse, authority: string): void {
    const advice = 'To allow it, add it to "http.allowedHosts" in troupe.json.';
    respondWithText(
      response,
      403,
      this.#withDetail(`This server does not answer for the host "${authority}".`, advice),
    );
  }

  #serveNotFound(response: ServerResponse): void {
    const routes = this.routes.mounts.map(({ route }) => route).join(", ");
    const hint = routes ? `The routes are: ${routes}` : "None is deployed.";
    respondWithText(response, 404, this.#withDetail("No application serves this path.", hint));
  }

  #withDetail(text: string, detail: string): string {
    return this.#settings.showErrors ? `${text} ${detail}` : text;
  }
}

/** The address and port that the client has connected to. */
function localAuthorityOf({ ends: [, , address, port] }: ClientConnection): string {
  // A URL cannot hold the zone of a link-local address.
  return address.includes(":") ? `[${address.replace(/%.*/, "")}]:${port}` : `${address}:${port}`;
}
