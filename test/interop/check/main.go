// Command check reads a log or a mirror with other people's libraries, and exits 1 if they refuse what it serves.
//
//	check URL POLICY checkpoint
//	check URL POLICY tiles
//	check URL POLICY proof INDEX
//	check URL POLICY inclusion INDEX
//	check URL POLICY consistency OLD_CHECKPOINT
//	check URL POLICY status|roster SIGNER_VKEY SUBJECT_HEX
//
// POLICY and OLD_CHECKPOINT are the texts themselves.
package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/formats/witness"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type server struct {
	url    string
	log    note.Verifier
	quorum witness.Group
}

func main() {
	policy, what, args := os.Args[2], os.Args[3], os.Args[4:]
	s := server{
		url:    os.Args[1],
		log:    must(note.NewVerifier(strings.Fields(policy)[1])),
		quorum: must(witness.ParsePolicy([]byte(policy))),
	}
	tree := s.open(must(s.get("checkpoint")))
	switch what {
	case "checkpoint":
		fmt.Println(tree.N)
	case "tiles":
		fmt.Println(s.checkTiles(tree))
	case "proof":
		fmt.Println(s.checkProof(must(s.get("v1/proof/"+args[0])), tree))
	case "inclusion":
		fmt.Println(s.checkInclusion(tree, must(strconv.ParseInt(args[0], 10, 64))))
	case "consistency":
		fmt.Println(s.checkConsistency(s.open([]byte(args[0])), tree))
	case "status", "roster":
		fmt.Println(s.checkStatement(what, args[0], args[1]))
	default:
		need(errors.New("no such check"))
	}
}

// open requires the log's signature and the policy's quorum.
func (s server) open(signed []byte) tlog.Tree {
	checkpoint, _, _, err := log.ParseCheckpoint(signed, s.log.Name(), s.log)
	need(err)
	require(s.quorum.Satisfied(signed), "the quorum is not met")
	return tlog.Tree{N: int64(checkpoint.Size), Hash: tlog.Hash(checkpoint.Hash)}
}

func (s server) get(path string) ([]byte, error) {
	response, err := http.Get(s.url + "/" + path)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", path, response.Status)
	}
	return io.ReadAll(response.Body)
}

func need(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func must[T any](value T, err error) T {
	need(err)
	return value
}

func require(holds bool, otherwise string) {
	if !holds {
		need(errors.New(otherwise))
	}
}
