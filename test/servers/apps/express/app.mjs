import express from "express";
import createApp from "./create-app.cjs";

export default createApp(express);
