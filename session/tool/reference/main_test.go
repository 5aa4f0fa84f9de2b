package main

import (
	"os"
	"testing"
)

func TestTheReferenceIsUpToDate(t *testing.T) {
	if page, err := os.ReadFile("../../../docs/tools.md"); err != nil || string(page) != reference() {
		t.Fatalf("docs/tools.md is stale (%v); run task generate", err)
	}
}
