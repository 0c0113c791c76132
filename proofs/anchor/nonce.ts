/** The form of the nonce that a verifier sends with a query, and that the server includes in its signed answer. */
export const NONCE_PATTERN = /^[0-9a-f]{16,64}$/;
