// Checks a Dockerfile with BuildKit's own parser, and with those of its lint rules that need no base image.
package main

import (
	"log"
	"os"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/linter"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
)

func main() {
	parsed, err := parser.Parse(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	for _, warning := range parsed.Warnings {
		log.Fatal(warning.Short)
	}
	fail := func(rule, _, _, message string, _ []parser.Range) { log.Fatal(rule, ": ", message) }
	if _, _, err := instructions.Parse(parsed.AST, linter.New(&linter.Config{Warn: fail})); err != nil {
		log.Fatal(err)
	}
}
