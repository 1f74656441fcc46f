import fastify from "./app.mjs";

try {
  await fastify.listen({ port: Number(process.env.PORT), host: "127.0.0.1" });
  console.log(`Listening on port ${fastify.server.address().port}`);
} catch (error) {
  console.error(error);
  process.exit(1);
}

process.once("SIGTERM", () => fastify.close());
