// Command private checks one case of the vectors for private anchors, from docs/reference/formats.md and with Go's own
// Merkle code. It exits 1 if it refuses the case.
//
//	private private-anchor CASE
//	private file-record-proof CASE POLICY
//
// CASE and POLICY are the texts themselves. It has no JSON canonicaliser, so it takes such records from `contents`.
package main

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha3"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/formats/proof"
	"github.com/transparency-dev/formats/witness"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type vector struct {
	Input struct {
		Key, Tenant, Chain, Text, Proof string
		Anchors                         []string
	}
	Output struct{ Contents []string }
}

type anchor struct {
	tag, commitment, previous []byte
	profile                   string
	length                    int64
}

func main() {
	var v vector
	need(json.Unmarshal([]byte(os.Args[2]), &v))
	if os.Args[1] == "private-anchor" {
		checkChain(v)
	} else {
		checkProof(v.Input.Proof, os.Args[3])
	}
}

// checkChain prints the head of each anchor.
func checkChain(v vector) {
	key, tag := must(hex.DecodeString(strings.TrimPrefix(v.Input.Key, "alogkey1_"))), tagOf(v.Input.Tenant, v.Input.Chain)
	profile := parseAnchor(must(hex.DecodeString(v.Input.Anchors[0]))).profile
	var contents [][]byte
	if strings.HasSuffix(profile, ".lines") {
		for line := range strings.Lines(strings.TrimPrefix(v.Input.Text, "\ufeff")) {
			contents = append(contents, []byte(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")))
		}
	} else {
		for _, content := range v.Output.Contents {
			contents = append(contents, must(hex.DecodeString(content)))
		}
	}
	var leaves []tlog.Hash
	for i, content := range contents {
		salts := sha3.SumSHAKE256(slices.Concat([]byte("anchorlog/salts/v1\n"), key, tag, be(int64(i/64))), 2048)
		leaves = append(leaves, tlog.RecordHash(slices.Concat(salts[i%64*32:][:32], be(int64(i+1)), content)))
	}
	mark := fmt.Sprintf("p1.%x%x.", sum([]byte("anchorlog/key-id/v1\n"), key)[:4], leaves[0][:3])
	require(strings.HasPrefix(profile, mark), "the profile names another key or first record")

	var before int64
	for _, leaf := range v.Input.Anchors {
		a := parseAnchor(must(hex.DecodeString(leaf)))
		require(a.length <= int64(len(leaves)), "records are missing")
		head := root(leaves[before:a.length])
		require(a.commitsTo(tag, head), "an anchor differs")
		fmt.Printf("%x\n", head[:])
		before = a.length
	}
}

// checkProof prints the record.
func checkProof(text, policy string) {
	var p struct {
		Format, Tenant, Chain, Record string
		Position                      int64
		Salt, Previous                []byte
		Path                          [][]byte
		Proofs, Timelines             []string
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	need(decoder.Decode(&p))

	var inclusion proof.TLogProof
	need(inclusion.Unmarshal([]byte(p.Proofs[0])))
	signer := must(note.NewVerifier(strings.Fields(policy)[1]))
	checkpoint, _, _, err := log.ParseCheckpoint(inclusion.Checkpoint, signer.Name(), signer)
	need(err)
	require(must(witness.ParsePolicy([]byte(policy))).Satisfied(inclusion.Checkpoint), "the quorum is not met")
	var path tlog.RecordProof
	for _, hash := range inclusion.Hashes {
		path = append(path, hash)
	}
	leaf := tlog.RecordHash(inclusion.ExtraData)
	need(tlog.CheckRecord(path, int64(checkpoint.Size), tlog.Hash(checkpoint.Hash), int64(inclusion.Index), leaf))

	a, before, link := parseAnchor(inclusion.ExtraData), parseAnchor(p.Previous), tlog.RecordHash(p.Previous)
	require(bytes.Equal(a.previous, link[:]), "the anchor before is another")
	record := tlog.RecordHash(slices.Concat(p.Salt, be(p.Position), []byte(p.Record)))
	head := climb(record, p.Position-before.length-1, a.length-before.length, p.Path)
	require(a.commitsTo(tagOf(p.Tenant, p.Chain), head), "the record is not what was anchored")
	fmt.Println(p.Record)
}

// split is the size of the left subtree in RFC 9162.
func split(size int64) int64 {
	left := int64(1)
	for left*2 < size {
		left *= 2
	}
	return left
}

func root(leaves []tlog.Hash) tlog.Hash {
	if len(leaves) == 1 {
		return leaves[0]
	}
	left := split(int64(len(leaves)))
	return tlog.NodeHash(root(leaves[:left]), root(leaves[left:]))
}

func climb(leaf tlog.Hash, index, size int64, path [][]byte) tlog.Hash {
	require((size == 1) == (len(path) == 0), "the path has the wrong length")
	if size == 1 {
		return leaf
	}
	left, sibling, rest := split(size), tlog.Hash(path[len(path)-1]), path[:len(path)-1]
	if index < left {
		return tlog.NodeHash(climb(leaf, index, left, rest), sibling)
	}
	return tlog.NodeHash(sibling, climb(leaf, index-left, size-left, rest))
}

// parseAnchor reads an anchor whose profile and length are each below 256.
func parseAnchor(leaf []byte) anchor {
	rest, isAnchor := bytes.CutPrefix(leaf, []byte("\xffanchor\x01\x85"))
	require(isAnchor, "it is not an anchor")
	take := func(count int) []byte {
		taken := rest[:count]
		rest = rest[count:]
		return taken
	}
	argument := func() int {
		if small := int(take(1)[0] & 31); small < 24 {
			return small
		}
		return int(take(1)[0])
	}
	var a anchor
	a.tag = take(argument())
	a.profile = string(take(argument()))
	a.length = int64(argument())
	a.commitment = take(argument())
	a.previous = take(argument())
	return a
}

func (a anchor) commitsTo(tag []byte, head tlog.Hash) bool {
	return bytes.Equal(a.tag, tag) && bytes.Equal(a.commitment, sum([]byte("anchorlog/head/v1\n"), tag, be(a.length), head[:]))
}

func tagOf(tenant, chain string) []byte {
	return slices.Concat(sum([]byte("anchorlog/tenant/v1\n" + tenant))[:16], sum([]byte("anchorlog/chain/v1\n" + tenant + "/" + chain))[:16])
}

func be(number int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(number)) }

func sum(parts ...[]byte) []byte {
	digest := sha256.Sum256(slices.Concat(parts...))
	return digest[:]
}

func need(err error) {
	if err != nil {
		require(false, err.Error())
	}
}

func must[T any](value T, err error) T {
	need(err)
	return value
}

func require(holds bool, otherwise string) {
	if !holds {
		fmt.Fprintln(os.Stderr, otherwise)
		os.Exit(1)
	}
}
