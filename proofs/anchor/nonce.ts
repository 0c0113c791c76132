/** What a verifier sends with a question, and finds in the signed answer. */
export const NONCE_PATTERN = /^[0-9a-f]{16,64}$/;
