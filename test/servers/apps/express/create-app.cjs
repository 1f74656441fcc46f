const { join } = require("node:path");
const compression = require("compression");
const multer = require("multer");
const { digest, download, LONG_TEXT, news, note, PUBLIC } = require("../common.cjs");

/** The same app for Express 4 and Express 5. */
module.exports = function createApp(express) {
  const app = express();
  app.use((req, res, next) => {
    res.set("X-Middleware", `${req.method} ${req.originalUrl}`);
    next();
  });
  app.use(express.json());
  app.use(express.urlencoded({ extended: false }));
  app.use("/static", express.static(join(PUBLIC, "static")));

  app.get("/users/:name", (req, res) => res.json({ name: req.params.name, tab: req.query.tab }));
  app.delete("/users/:name", (req, res) => res.sendStatus(204));
  app.post("/echo", (req, res) => res.status(201).json(req.body));
  app.post("/upload", multer().single("photo"), async (req, res) => {
    res.json({ title: req.body.title, filename: req.file.originalname, ...(await digest([req.file.buffer])) });
  });
  app.get("/text", compression(), (req, res) => res.type("text").send(LONG_TEXT));
  app.get("/cookies", (req, res) => {
    res.cookie("session", "abc", { httpOnly: true });
    res.cookie("theme", "dark", { expires: new Date("2100-01-01") });
    res.send(req.get("cookie"));
  });
  app.get("/moved", (req, res) => res.redirect("/users/ada"));
  app.get("/fail", () => {
    throw new Error("The handler broke.");
  });
  app.get("/teapot", (req, res) => {
    res.statusMessage = "Short And Stout";
    res.status(418).send("tea");
  });
  app.get("/client", (req, res) => res.json({ address: req.ip, protocol: req.protocol, host: req.get("host") }));

  app.get("/news", (req, res) => {
    const send = (text) => res.write(`data: ${text}\n\n`);
    res.set({ "Content-Type": "text/event-stream", "Cache-Control": "no-cache" });
    send("welcome");
    news.on("item", send);
    req.on("close", () => {
      news.off("item", send);
      note("the listener left");
    });
  });
  app.post("/news", (req, res) => {
    news.emit("item", req.body.text);
    res.sendStatus(204);
  });
  app.get("/download", (req, res) => download().pipe(res.type("bin")));
  app.put("/digest", async (req, res) => res.json(await digest(req)));
  app.get("/wait", (req, res) => {
    res.on("close", () => note("the client left"));
    note("waiting");
  });
  return app;
};
