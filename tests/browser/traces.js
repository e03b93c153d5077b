/* Runs the built program, and makes up traces for it. */
import { execFileSync, spawnSync } from "node:child_process";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const PROGRAM = resolve(process.env.SCHEDWHY_BUILD ?? join(ROOT, "build"), "src/schedwhy");

/** A tenth of a second, whose figures the tests know. */
export const SMALL_TRACE = join(ROOT, "tests/data/timeline.txt");
export const MS = 1e6;

/** @param {string[]} args */
export const schedwhy = (...args) =>
  execFileSync(PROGRAM, args, { encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });

/** The threads of `stat --json`. @param {string[]} args @returns {Record<string, number>[]} */
export const statThreads = (...args) => JSON.parse(schedwhy("stat", "--json", ...args)).threads;

/**
 * Ftrace text of threads that take turns on four CPUs, the same on every call. Halfway, thread
 * 1000 is woken and left waiting for `stallUs`.
 * @param {{threads: number, switches: number, stallUs: number}} shape
 */
export function busyTrace({ threads, switches, stallUs }) {
  let seed = 1;
  const random = (/** @type {number} */ below) => (seed = (seed * 48271) % 0x7fffffff) % below;
  const holders = [0, 0, 0, 0];
  const lines = ["# tracer: nop"];
  const task = (/** @type {string} */ side, /** @type {number} */ tid) =>
    `${side}comm=w${tid} ${side}pid=${tid} ${side}prio=120`;
  let us = 1e6;
  /** @param {number} cpu @param {string} event */
  const emit = (cpu, event) =>
    lines.push(
      `w${holders[cpu]}-${holders[cpu]} [00${cpu}] d..2. ${(us / 1e6).toFixed(6)}: ${event}`,
    );
  /** @type {Set<number>} */
  const preempted = new Set();
  for (let turn = 0; turn < switches; turn++) {
    const cpu = random(4);
    const stalls = turn === switches >> 1;
    let next = stalls ? 1000 : random(8) || !holders[cpu] ? 1001 + random(threads - 1) : 0;
    while (next && holders.includes(next)) next = 1001 + random(threads - 1);
    us += 1 + random(300);
    if (next && !preempted.delete(next))
      emit(random(4), `sched_waking: ${task("", next)} target_cpu=00${cpu}`);
    us += stalls ? stallUs : 1 + random(100);
    const state = !holders[cpu]
      ? "R"
      : holders[cpu] === 1000 || random(50)
        ? "SSSD"[random(4)]
        : "R+";
    if (state === "R+") preempted.add(holders[cpu]);
    emit(
      cpu,
      `sched_switch: ${task("prev_", holders[cpu])} prev_state=${state} ==> ${task("next_", next)}`,
    );
    holders[cpu] = next;
  }
  return `${lines.join("\n")}\n`;
}

/** Why live tests must be skipped, or false. With SCHEDWHY_NO_SKIP set, they run and fail. */
export function noBpf() {
  if (process.env.SCHEDWHY_NO_SKIP) return false;
  return spawnSync(PROGRAM, ["--backend", "bpf", "--", "true"]).status !== 0 && "needs BPF";
}

/** Writes one of the recordings of recordings.py. @param {string} name @param {string} path @param {string[]} args */
export function recording(name, path, ...args) {
  const env = { ...process.env, PYTHONPATH: join(ROOT, "tests/golden") };
  execFileSync("python3", ["-B", join(ROOT, "tests/browser/recordings.py"), name, path, ...args], { env });
  return path;
}
