import { existsSync } from "node:fs";
import path from "node:path";

/** Launches CHROMIUM, else the system's Chromium, else Playwright's own. */
export const launchOptions = {
  executablePath:
    process.env.CHROMIUM ??
    (process.env.PATH ?? "")
      .split(path.delimiter)
      .flatMap((dir) => [path.join(dir, "chromium"), path.join(dir, "chromium-browser")])
      .find((file) => existsSync(file)),
  // The browser has no business outside loopback.
  args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
};
