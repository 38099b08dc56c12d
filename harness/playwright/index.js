exports.expect = require("@playwright/test").expect;
exports.test = require("./fixture.js").test;
exports.webServer = require("./web-server.js").webServer;
