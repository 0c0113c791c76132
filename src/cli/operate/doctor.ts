import { examine, type DoctorOptions } from '../../doctor/doctor.js';
import { print, printJson } from '../../terminal/output.js';
import { EXIT } from '../../terminal/program.js';

export async function doctor(folder: string, options: DoctorOptions & { json?: boolean }): Promise<void> {
  const checks = await examine(folder, options);
  if (options.json) printJson({ checks });
  for (const { state, subject, detail, advice } of options.json ? [] : checks)
    print(`${state.padEnd(10)} ${subject}: ${detail}`, ...(advice ? [`${' '.repeat(11)}${advice}`] : []));
  const has = (state: string): boolean => checks.some((check) => check.state === state);
  process.exitCode = has('failed') ? EXIT.failed : has('warning') ? EXIT.unconfirmed : EXIT.ok;
}
