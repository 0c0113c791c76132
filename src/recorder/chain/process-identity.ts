import { readFileSync } from 'node:fs';

/** Identifies a process. The boot ID and the start time tell it from a later process that reuses its PID. */
export interface ProcessIdentity {
  pid: number;
  boot?: string;
  started?: string;
}

/** Reads a process's identity from /proc. Undefined if it has ended or cannot be seen, as on any system but Linux. */
function readIdentity(pid: number | 'self'): ProcessIdentity | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    // Split from the third field on, because the second is the command's name and may hold spaces and parentheses.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    // A zombie or dead process has ended, though it is still listed.
    if (['Z', 'X'].includes(fields[0]!)) return undefined;
    const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
    return { pid: parseInt(stat), boot, started: fields[19] };
  } catch {
    return undefined;
  }
}

export function thisProcess(): ProcessIdentity {
  return readIdentity('self') ?? { pid: process.pid };
}

export function isAnotherLiveProcess({ pid, boot, started }: ProcessIdentity): boolean {
  const running = pid === thisProcess().pid ? undefined : readIdentity(pid);
  return running !== undefined && running.boot === boot && running.started === started;
}
