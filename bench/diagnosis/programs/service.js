// usage: node service.js healthy|block|pool
// A timer and a file's status every few milliseconds, beside the planted cause.
import { pbkdf2 } from "node:crypto";
import { stat } from "node:fs";

function parseHugeJson() {
  const end = Date.now() + 150;
  while (Date.now() < end) JSON.parse('{"a":[1,2,3]}');
}

function hashForever() {
  pbkdf2("password", "salt", 100000, 32, "sha512", hashForever);
}

const cause = process.argv[2];
if (cause === "block") setInterval(parseHugeJson, 500);
if (cause === "pool") for (let i = 0; i < 3; i++) hashForever();
setInterval(() => stat(".", () => {}), 10);
setTimeout(() => console.log("ready"), 200);
