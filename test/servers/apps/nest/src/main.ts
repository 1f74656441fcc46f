import { createApp } from "./create-app.js";

async function bootstrap() {
  const app = await createApp();
  app.enableShutdownHooks();
  await app.listen(process.env.PORT ?? 3000, "127.0.0.1");
  console.log(`Listening on port ${new URL(await app.getUrl()).port}`);
}
void bootstrap();
