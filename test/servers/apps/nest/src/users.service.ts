import { Injectable, type OnApplicationShutdown, type OnModuleDestroy } from "@nestjs/common";
import { note } from "../../common.cjs";

@Injectable()
export class UsersService implements OnModuleDestroy, OnApplicationShutdown {
  find(name: string, tab: string) {
    return { name, tab };
  }

  onModuleDestroy() {
    note("onModuleDestroy");
  }

  async onApplicationShutdown() {
    // A hook that takes a moment, as closing a database does, must be waited for.
    await new Promise((resolve) => setTimeout(resolve, 50));
    note("onApplicationShutdown");
  }
}
