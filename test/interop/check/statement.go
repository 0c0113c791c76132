package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

const nonce = "0123456789abcdef"

// checkStatement checks a status or a roster, and gives the lines of the note that follow its tree.
func (s server) checkStatement(kind, signerVkey, subject string) string {
	var answer map[string]string
	need(json.Unmarshal(must(s.get(fmt.Sprintf("v1/%s/%s?nonce=%s", kind, subject, nonce))), &answer))
	text := must(note.Open([]byte(answer[kind]), note.VerifierList(noteVerifier(signerVkey)))).Text
	tree := s.open([]byte(answer["checkpoint"]))
	claims, ok := strings.CutPrefix(text, fmt.Sprintf("anchorlog/%s/v1\n%s\n%d\n%s\n", kind, s.log.Name(), tree.N, tree.Hash))
	require(ok, "the note is of another tree")
	require(strings.HasSuffix(claims, "\nnonce "+nonce+"\n"), "the note has another nonce")
	if kind == "status" && !strings.Contains(claims, "\nlatest none\n") {
		latest := s.checkProof([]byte(answer["proof"]), tree)
		require(strings.Contains(claims, fmt.Sprintf("\nlatest %s\n", latest)), "the proof is of another leaf")
	}
	return claims
}

// noteVerifier gives the name and public key of a log or a cosigner as a key of type 0x01.
func noteVerifier(vkey string) note.Verifier {
	parts := strings.SplitN(vkey, "+", 3)
	publicKey := must(base64.StdEncoding.DecodeString(parts[2]))[1:]
	return must(note.NewVerifier(must(note.NewEd25519VerifierKey(parts[0], publicKey))))
}
