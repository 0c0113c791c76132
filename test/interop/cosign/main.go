// Command cosign makes an ML-DSA-44 key called NAME with transparency-dev/formats, and cosigns TEXT with it.
// It prints the verifier key and the signature line.
//
//	cosign NAME TEXT
package main

import (
	"fmt"
	"log"
	"os"

	cosignature "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
)

func main() {
	name, text := os.Args[1], os.Args[2]
	skey, vkey, err := cosignature.GenerateMLDSAKey(name)
	if err != nil {
		log.Fatal(err)
	}
	signer, err := cosignature.NewSignerForCosignatureV1(skey)
	if err != nil {
		log.Fatal(err)
	}
	signed, err := note.Sign(&note.Note{Text: text}, signer)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n%s", vkey, signed[len(text)+1:])
}
