import {
  Body,
  Controller,
  Delete,
  Get,
  Header,
  Headers,
  HttpCode,
  Ip,
  Param,
  Post,
  Put,
  Query,
  Redirect,
  Req,
  Res,
  Sse,
  StreamableFile,
  UploadedFile,
  UseInterceptors,
} from "@nestjs/common";
import { FileInterceptor } from "@nestjs/platform-express";
import { finalize, fromEvent, map, startWith } from "rxjs";
import { digest, download, LONG_TEXT, news, note } from "../../common.cjs";
import { UsersService } from "./users.service.js";

@Controller()
export class AppController {
  // Nest finds the service by the parameter's type, which only the decorator metadata tells it.
  constructor(private readonly users: UsersService) {}

  @Get("users/:name")
  user(@Param("name") name: string, @Query("tab") tab: string) {
    return this.users.find(name, tab);
  }

  @Delete("users/:name")
  @HttpCode(204)
  remove() {}

  @Post("echo")
  echo(@Body() body: unknown) {
    return body;
  }

  @Post("upload")
  @HttpCode(200)
  @UseInterceptors(FileInterceptor("photo"))
  async upload(@Body("title") title: string, @UploadedFile() file: any) {
    return { title, filename: file.originalname, ...(await digest([file.buffer])) };
  }

  @Get("text")
  @Header("Content-Type", "text/plain")
  text() {
    return LONG_TEXT;
  }

  @Get("cookies")
  cookies(@Headers("cookie") cookie: string, @Res({ passthrough: true }) res: any) {
    res.cookie("session", "abc", { httpOnly: true });
    res.cookie("theme", "dark", { expires: new Date("2100-01-01") });
    return cookie;
  }

  @Get("moved")
  @Redirect("/users/ada", 302)
  moved() {}

  @Get("fail")
  fail() {
    throw new Error("The handler broke.");
  }

  @Get("teapot")
  @HttpCode(418)
  teapot(@Res({ passthrough: true }) res: any) {
    res.statusMessage = "Short And Stout";
    return "tea";
  }

  @Get("client")
  client(@Ip() address: string, @Req() req: any) {
    return { address, protocol: req.protocol, host: req.host };
  }

  @Sse("news")
  listen() {
    return fromEvent(news, "item").pipe(
      startWith("welcome"),
      map((data) => ({ data })),
      finalize(() => note("the listener left")),
    );
  }

  @Post("news")
  @HttpCode(204)
  publish(@Body("text") text: string) {
    news.emit("item", text);
  }

  @Get("download")
  download() {
    return new StreamableFile(download());
  }

  @Put("digest")
  digest(@Req() req: any) {
    return digest(req);
  }

  @Get("wait")
  wait(@Res() res: any) {
    res.on("close", () => note("the client left"));
    note("waiting");
  }
}
