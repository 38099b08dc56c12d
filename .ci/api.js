// Reads `apidiff -incompatible`, and exits 1 if a change breaks a name that the manual shows and the changelog omits.
// Usage: node api.js MODULE CHANGELOG PAGE...
const fs = require("node:fs");

const [modulePath, changelogFile, ...pages] = process.argv.slice(2);

/** @param {string | number} file */
const read = (file) => fs.readFileSync(file, "utf8");

/** Whether text has name, other than as a part of a longer name. @param {string} text @param {string} name */
const mentions = (text, name) => new RegExp(`(?<!\\w)${name.replace(/\W/g, "\\$&")}(?![\\w/])`).test(text);

/**
 * How the changelog must name the subject of a change, and a test of whether code in the manual shows it.
 * @param {string} subject such as `./harness.(*App).Stop`, `./harness.Run` or `package MODULE/ports/yamltree`
 * @returns {{name: string, shownBy: (code: string) => boolean} | undefined}
 */
function parse(subject) {
  if (subject.startsWith(`package ${modulePath}/`)) {
    const name = subject.slice(`package ${modulePath}/`.length);
    const qualifier = new RegExp(`\\b${name.split("/").pop()}\\.[A-Z]`);
    return { name, shownBy: (code) => mentions(code, name) || qualifier.test(code) };
  }
  const [, path] = /^\.\/(?:[\w-]+\/)*(\w+(?:\.\w+)+)(?:,|$)/.exec(subject.replace(/[(*)]|\[.*?\]/g, "")) ?? [];
  if (!path) return undefined;
  // An example calls a method on a variable of any name, so the last word alone counts as showing it.
  const words = path.split(".");
  return { name: words.slice(-2).join("."), shownBy: (code) => mentions(code, words[words.length - 1]) };
}

const changelog = read(changelogFile);
const code = pages.map((page) => ({ page, text: (read(page).match(/```[^]*?```|`[^`]+`/g) ?? []).join("\n") }));

for (const line of read(0).split("\n").filter(Boolean)) {
  const change = parse(/^- (.*?): /.exec(line)?.[1] ?? "");
  const shown = change && code.find(({ text }) => change.shownBy(text));
  if (!change) {
    console.log(`${line}\n  REFUSED: this line of apidiff has an unknown form`);
    process.exitCode = 1;
  } else if (mentions(changelog, change.name)) {
    console.log(`${line}\n  accepted: the changelog names ${change.name}`);
  } else if (!shown) {
    console.log(`${line}\n  accepted: the manual does not show it`);
  } else {
    console.log(`${line}\n  REFUSED: ${shown.page} shows it. Undo the change, or name ${change.name} in the changelog`);
    process.exitCode = 1;
  }
}
