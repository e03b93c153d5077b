/* The states of tracks, numbered as in core/state.h and views/timeline/track.h. */

export const UNKNOWN = 0;
export const RUNNING = 1;
export const WAKEUP = 2;
export const THROTTLED = 4;
export const RUNNABLE = 5;
export const SLEEP = 6;
export const BLOCKED = 10;
export const STATE_COUNT = 11;
/** Stands for many short spans, of which only the totals are kept. */
export const MIXED = 11;

export const BUSY = 1;
export const IDLE = 2;
export const UNTRACED = 3;
export const HARDIRQ = 4;
export const SOFTIRQ = 5;

export const BY_THREAD = 1;
export const BY_TIMER = 2;
export const BY_HARDIRQ = 3;
export const BY_SOFTIRQ = 4;

/** `key` names the colour in the style sheet, and the figure in `stat --json`. */
export const THREAD_STATES = [
  { key: "unknown", name: "unknown", help: "Events were lost or missing, or had not begun" },
  { key: "running", name: "running", help: "On a CPU" },
  { key: "wakeup", name: "woken, waiting", help: "Woken or just born, and waiting for a CPU" },
  { key: "preempted", name: "preempted", help: "Lost the CPU, and waiting to get one back" },
  { key: "throttled", name: "throttled", help: "Held back by a cgroup's CPU quota" },
  { key: "runnable", name: "waiting", help: "Waiting for a CPU; this source cannot tell why" },
  { key: "sleep", name: "asleep", help: "Waiting for an event, a lock or a timer" },
  { key: "uninterruptible", name: "uninterruptible", help: "Blocked in the kernel (state D)" },
  { key: "iowait", name: "I/O wait", help: "Blocked until a disk or other device answers" },
  { key: "stopped", name: "stopped", help: "Stopped by a signal or a debugger" },
  { key: "blocked", name: "blocked", help: "Not runnable; this source cannot tell the kind" },
];

export const CPU_STATES = [
  THREAD_STATES[UNKNOWN],
  { key: "busy", name: "busy", help: "A thread had the CPU" },
  { key: "idle", name: "idle", help: "Nothing ran" },
  { key: "untraced", name: "not traced", help: "Idle, or running threads that were not traced" },
  { key: "hardirq", name: "interrupt", help: "A hardware interrupt's handler ran" },
  { key: "softirq", name: "softirq", help: "Deferred interrupt work ran" },
];

/** The order in which states are stacked: the busiest first, plain sleep last. */
export const STACKING = [1, 2, 3, 5, 4, 8, 7, 9, 0, 10, 6];

/** @param {number} state */
export const isWaiting = (state) => state >= WAKEUP && state <= RUNNABLE;
/** @param {number} state */
export const isBlocked = (state) => state >= SLEEP && state <= BLOCKED;

/** Blocked in the ordinary way, which is drawn pale. @param {number} state */
export const isAsleep = (state) => state === SLEEP || state === BLOCKED;

/** @param {Float64Array} totals @param {number} first @param {number} last */
function sumStates(totals, first, last) {
  let sum = 0;
  for (let state = first; state <= last; state++) sum += totals[state];
  return sum;
}

/** @param {Float64Array} totals */
export const wallOf = (totals) => sumStates(totals, UNKNOWN, BLOCKED);
/** @param {Float64Array} totals */
export const waitingOf = (totals) => sumStates(totals, WAKEUP, RUNNABLE);
/** @param {Float64Array} totals */
export const blockedOf = (totals) => sumStates(totals, SLEEP, BLOCKED);
