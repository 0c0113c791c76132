package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/transparency-dev/formats/proof"
	"golang.org/x/crypto/cryptobyte"
	"golang.org/x/mod/sumdb/tlog"
)

// server is a tlog.TileReader. The paths of tlog-tiles are those of package tlog without the height.

func (server) Height() int                     { return 8 }
func (server) SaveTiles([]tlog.Tile, [][]byte) {}

func (s server) ReadTiles(tiles []tlog.Tile) ([][]byte, error) {
	data := make([][]byte, len(tiles))
	for i, tile := range tiles {
		data[i] = must(s.get(strings.NewReplacer("tile/8/data/", "tile/entries/", "tile/8/", "tile/").Replace(tile.Path())))
	}
	return data, nil
}

// checkTiles holds each leaf against its hash tile and the tiles against the root. It gives the number of leaves.
func (s server) checkTiles(tree tlog.Tree) int {
	var indexes []int64
	var hashes []tlog.Hash
	for _, tile := range tlog.NewTiles(s.Height(), 0, tree.N) {
		if tile.L != 0 {
			continue
		}
		tile.L = -1
		bundle := cryptobyte.String(must(s.ReadTiles([]tlog.Tile{tile}))[0])
		for range tile.W {
			var leaf cryptobyte.String
			require(bundle.ReadUint16LengthPrefixed(&leaf), "an entry bundle is short")
			indexes = append(indexes, tlog.StoredHashIndex(0, int64(len(hashes))))
			hashes = append(hashes, tlog.RecordHash(leaf))
		}
		require(bundle.Empty(), "an entry bundle is long")
	}
	for i, stored := range must(tlog.TileHashReader(tree, s).ReadHashes(indexes)) {
		require(stored == hashes[i], "a leaf does not match its tile")
	}
	return len(hashes)
}

// checkProof checks a tlog-proof whose extra data is the leaf, and gives the leaf's hash.
func (s server) checkProof(text []byte, tree tlog.Tree) tlog.Hash {
	var p proof.TLogProof
	need(p.Unmarshal(text))
	require(string(p.Marshal()) == string(text), "the proof is not in its usual form")
	require(s.open(p.Checkpoint) == tree, "the proof is of another tree")
	path := make(tlog.RecordProof, len(p.Hashes))
	for i, hash := range p.Hashes {
		path[i] = hash
	}
	leaf := tlog.RecordHash(p.ExtraData)
	need(tlog.CheckRecord(path, tree.N, tree.Hash, int64(p.Index), leaf))
	return leaf
}

func (s server) checkInclusion(tree tlog.Tree, index int64) tlog.Hash {
	var answer struct {
		Leaf tlog.Hash `json:"leaf_hash"`
		Path tlog.RecordProof
	}
	need(json.Unmarshal(must(s.get(fmt.Sprintf("v1/inclusion?index=%d&size=%d", index, tree.N))), &answer))
	need(tlog.CheckRecord(answer.Path, tree.N, tree.Hash, index, answer.Leaf))
	return answer.Leaf
}

// checkConsistency gives the size that the proof starts from.
func (s server) checkConsistency(old, tree tlog.Tree) int64 {
	var answer struct{ Path tlog.TreeProof }
	need(json.Unmarshal(must(s.get(fmt.Sprintf("v1/consistency?from=%d&to=%d", old.N, tree.N))), &answer))
	need(tlog.CheckTree(answer.Path, tree.N, tree.Hash, old.N, old.Hash))
	return old.N
}
