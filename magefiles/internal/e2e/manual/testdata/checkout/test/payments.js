require("node:http").createServer((_, response) => response.end("paid")).listen(process.env.PORT, "127.0.0.1");
