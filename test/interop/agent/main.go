// Command agent serves one new Ed25519 key on a Unix socket, since litewitness signs only through an SSH agent.
// It prints the key's fingerprint once it listens.
//
//	agent SOCKET
package main

import (
	"crypto/ed25519"
	"fmt"
	"log"
	"net"
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

func main() {
	_, key, err := ed25519.GenerateKey(nil)
	need(err)
	keyring := agent.NewKeyring()
	need(keyring.Add(agent.AddedKey{PrivateKey: key}))
	publicKey, err := ssh.NewPublicKey(key.Public())
	need(err)
	listener, err := net.Listen("unix", os.Args[1])
	need(err)
	fmt.Println(ssh.FingerprintSHA256(publicKey))
	for {
		connection, err := listener.Accept()
		need(err)
		go agent.ServeAgent(keyring, connection)
	}
}

func need(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
