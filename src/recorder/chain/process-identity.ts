import { readFileSync } from 'node:fs';

/** With the boot and the start time, it tells a process from a later one that has its PID. */
export interface ProcessIdentity {
  pid: number;
  boot?: string;
  started?: string;
}

/** Undefined for a process that has ended or cannot be seen, as on any system but Linux. */
function identityOf(pid: number | 'self'): ProcessIdentity | undefined {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    // From the third field on: the second is a name, which may hold anything.
    const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
    if (['Z', 'X'].includes(fields[0]!)) return undefined;
    const boot = readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim();
    return { pid: parseInt(stat), boot, started: fields[19] };
  } catch {
    return undefined;
  }
}

export function thisProcess(): ProcessIdentity {
  return identityOf('self') ?? { pid: process.pid };
}

export function isAnotherLiveProcess({ pid, boot, started }: ProcessIdentity): boolean {
  const now = pid === thisProcess().pid ? undefined : identityOf(pid);
  return now !== undefined && now.boot === boot && now.started === started;
}
