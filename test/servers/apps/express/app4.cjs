const express = require("express4");
const createApp = require("./create-app.cjs");

module.exports = createApp(express);
