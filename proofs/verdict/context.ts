import type { SignatureCheck } from '../tlog/keys.js';
import type { Evidence, Question } from './inputs.js';
import { Scanner } from './scan/scanner.js';
import { StatementChecker } from './statements.js';

/** The inputs that every step of a decision shares. */
export interface DecisionContext {
  question: Question;
  evidence: Evidence;
  checker: StatementChecker;
  scanner: Scanner;
}

/** @param signatureCheck a faster equivalent of `checkEd25519`, which matters when there are many chains. */
export function createContext(
  question: Question,
  evidence: Evidence,
  signatureCheck?: SignatureCheck,
): DecisionContext {
  const checker = new StatementChecker(question, evidence, signatureCheck);
  return { question, evidence, checker, scanner: new Scanner(evidence, checker) };
}
