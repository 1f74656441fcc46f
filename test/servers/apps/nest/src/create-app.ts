import { Module } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import type { NestExpressApplication } from "@nestjs/platform-express";
import compression from "compression";
import { PUBLIC } from "../../common.cjs";
import { AppController } from "./app.controller.js";
import { UsersService } from "./users.service.js";

@Module({ controllers: [AppController], providers: [UsersService] })
class AppModule {}

export async function createApp() {
  const app = await NestFactory.create<NestExpressApplication>(AppModule);
  app.use((req: any, res: any, next: () => void) => {
    res.set("X-Middleware", `${req.method} ${req.originalUrl}`);
    next();
  });
  app.use("/text", compression());
  app.useStaticAssets(PUBLIC);
  return app;
}
