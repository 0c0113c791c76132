export interface Check {
  subject: string;
  state: 'ok' | 'unchecked' | 'warning' | 'failed';
  detail: string;
  /** What to do, unless it is ok. */
  advice?: string;
}

export const ok = (subject: string, detail: string): Check => ({ subject, state: 'ok', detail });

function withAdvice(state: Check['state']): (subject: string, detail: string, advice: string) => Check {
  return (subject, detail, advice) => ({ subject, state, detail, advice });
}

export const unchecked = withAdvice('unchecked');
export const warning = withAdvice('warning');
export const failed = withAdvice('failed');
